import { Context } from '@temporalio/activity';
import type { ImportedRefs } from '../core/imports';
import type { Attempt, Verdict } from '../core/operations';
import type { Change, ImportRequest, MountChange, MoveRequest, PushRequest, Step, Ticket, Turn } from '../core/queue';
import { checkBranches } from '../monorepo/branches/check';
import { checkImportedRefs } from '../monorepo/branches/import-check';
import { checkImport } from '../monorepo/import/import';
import { LANDERS } from '../monorepo/landers';
import type { Monorepo } from '../monorepo/monorepo';
import { checkMount } from '../monorepo/mounts/check';
import { swapRefs, type MountRequest } from '../monorepo/mounts/refs';
import { checkMove } from '../monorepo/moves/request';
import { checkPush } from '../monorepo/push/check';
import { admit } from '../monorepo/queue/admit';
import { Writer } from '../monorepo/queue/writer';
import { longStep, step } from './support';

export interface QueueActivities {
  /** `checkPush`, `admit` and one `claimAndLand`. It gives the change if its row is still waiting. */
  checkAndLand: (attempt: Attempt) => Promise<Step<Change>>;
  checkPush: (attempt: Attempt) => Promise<Step<Change>>;
  checkImport: (attempt: Attempt) => Promise<Step<Change>>;
  checkMount: (attempt: Attempt) => Promise<Step<MountChange>>;
  checkMove: (attempt: Attempt) => Promise<Step<Change>>;
  checkBranches: (attempt: Attempt) => Promise<Step<Change>>;
  swapRefs: (attempt: Attempt) => Promise<Verdict>;
  admit: (attempt: Attempt, change: Change) => Promise<Step<Ticket>>;
  claimAndLand: (ticket: Ticket) => Promise<Turn>;
}

export function queueActivities(repo: Monorepo): QueueActivities {
  const writer = new Writer(repo, LANDERS);
  const activities: QueueActivities = {
    async checkAndLand(attempt) {
      const checked = await activities.checkPush(attempt);
      if (checked.verdict) return checked;
      const admitted = await activities.admit(attempt, checked.next);
      const verdict = admitted.verdict ?? (await activities.claimAndLand(admitted.next)).outcome;
      return verdict ? { verdict: verdict as Verdict } : checked;
    },
    checkPush: (attempt) =>
      step<PushRequest, Change>(repo, 'check', attempt, (push) =>
        checkPush(repo, push, Context.current().cancellationSignal),
      ),
    checkImport: (attempt) =>
      longStep<ImportRequest | ImportedRefs, Change>(repo, 'check', attempt, ({ request, ...operation }, signal) =>
        'tip' in request
          ? checkImport(repo, { ...operation, request }, signal)
          : checkImportedRefs(repo, { ...operation, request }, signal),
      ),
    checkMount: (attempt) =>
      longStep<MountRequest, MountChange>(repo, 'check', attempt, (push, signal) => checkMount(repo, push, signal)),
    checkMove: (attempt) =>
      longStep<MoveRequest, Change>(repo, 'check', attempt, (move, signal) => checkMove(repo, move, signal)),
    checkBranches: (attempt) =>
      longStep<MountRequest, Change>(repo, 'check', attempt, (push, signal) => checkBranches(repo, push, signal)),
    swapRefs: (attempt) => swapRefs(repo, attempt),
    admit: (attempt, change) => admit(repo, attempt, change),
    claimAndLand: (ticket) => writer.takeTurn(ticket, Context.current().cancellationSignal),
  };
  return activities;
}
