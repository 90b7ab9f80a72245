import type { Verdict } from '../../core/operations';
import type { RowOutcome } from '../../core/queue';
import { appendAudit, appendEvents } from '../../db/journal';
import { TOPICS } from '../../db/notifier';
import { saveVerdicts } from '../../db/operations';
import { closeRows, findParkedHead, type Row } from '../../db/queue';
import type { Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { auditOf, reportVerdict, wakeWorkflows } from '../operations/conclude';
import { asEvent, newsOfRefused } from '../operations/news';
import type { Round } from './round';

export interface Decided {
  row: Row;
  outcome: RowOutcome;
}

/** Call it once the transaction has committed, and not before: only then is the answer true. */
export type Announce = () => void;

export function isVerdict(outcome: RowOutcome): outcome is Verdict {
  return outcome.state !== 'clash' && outcome.state !== 'blocked';
}

/** Writes how a round's rows ended, in a fixed number of statements whatever their number. */
export async function settleRows(
  repo: Monorepo,
  tx: Tx,
  decided: Decided[],
  { audit = [], events: told = [], ended: members = [], wakes = [] }: Partial<Round> = {},
): Promise<Announce> {
  const ended = [
    ...decided.flatMap(({ row, outcome }) => (isVerdict(outcome) ? [{ row, verdict: outcome }] : [])),
    ...members,
  ];
  const memberIds = members.map(({ row }) => row.operationId);
  // A proposal's row can be refused before its lander sees it, as by a revoked token or a hard stop.
  const refused = ended.flatMap(
    ({ row, verdict }) => (row.change.type === 'merge' && newsOfRefused(row, row.change, verdict, row.requester)) || [],
  );
  const events = [...told, ...refused.map(asEvent)];
  const topics = [
    ...decided.map(({ row }) => row.operationId),
    TOPICS.round,
    ...(events.length > 0 ? [TOPICS.outbox] : []),
  ];
  const [asleep, head] = await Promise.all([
    closeRows(
      tx,
      decided.map(({ row, outcome }) => ({ id: row.id, outcome })),
    ),
    findParkedHead(tx),
    saveVerdicts(
      tx,
      ended.map(({ row: { operationId, attempt }, verdict }) => ({ operationId, attempt, verdict })),
    ),
    appendAudit(tx, [...ended.map(({ row, verdict }) => auditOf(row, verdict)), ...audit]),
    appendEvents(tx, events),
    repo.notifier.tellOthers(tx, topics),
    memberIds.length > 0 && repo.notifier.tellOthers(tx, memberIds),
  ]);
  return () => {
    repo.notifier.tellHere([...topics, ...memberIds]);
    wakeWorkflows(repo, [...head, ...asleep, ...wakes, ...memberIds]);
    for (const { row, verdict } of ended) reportVerdict(repo, row, verdict);
  };
}
