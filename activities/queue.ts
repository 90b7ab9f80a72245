import { Context } from '@temporalio/activity';
import type { Attempt } from '../core/contracts/operations';
import type { Change, Step, Ticket, Turn } from '../core/contracts/queue';
import { checkImport, type ImportRequest } from '../monorepo/import/check';
import type { Monorepo } from '../monorepo/monorepo';
import { checkPush, type PushRequest } from '../monorepo/push/check';
import { admit } from '../monorepo/queue/admit';
import { Writer } from '../monorepo/queue/writer';
import { longStep, step } from './support';

export interface QueueActivities {
  checkPush: (attempt: Attempt) => Promise<Step<Change>>;
  checkImport: (attempt: Attempt) => Promise<Step<Change>>;
  admit: (attempt: Attempt, change: Change) => Promise<Step<Ticket>>;
  claimAndLand: (ticket: Ticket) => Promise<Turn>;
}

export function queueActivities(repo: Monorepo): QueueActivities {
  const writer = new Writer(repo);
  return {
    checkPush: (attempt) => step<PushRequest, Change>(repo, 'check', attempt, (push) => checkPush(repo, push)),
    checkImport: (attempt) =>
      longStep<ImportRequest, Change>(repo, 'check', attempt, (wanted, signal) => checkImport(repo, wanted, signal)),
    admit: (attempt, change) => admit(repo, attempt, change),
    claimAndLand: (ticket) => writer.takeTurn(ticket, Context.current().cancellationSignal),
  };
}
