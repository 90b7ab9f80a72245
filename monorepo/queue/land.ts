import { tokenRevoked, type Requester } from '../../core/access';
import { ROOT } from '../../core/paths';
import type { Changes, RowOutcome } from '../../core/queue';
import { failed, isRefusal, refusal, type Refusal } from '../../core/refusal';
import { SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { findRoundRows, putRoundBack, readControl, type Row } from '../../db/queue';
import { run, sql, type Tx } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { readRootMark, saveMoves, swapRoot } from '../../db/views';
import { DISK_FULL } from '../../git/ingest';
import { Drafts } from '../../git/object';
import { failpoint } from '../../runtime/failpoints';
import { isDiskFull } from '../../runtime/files';
import { counter, histogram } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { expectedRoot, hardStop } from './control';
import { openRound, type Landers, type Landing, type Round } from './round';
import { settleRows, type Announce, type Decided } from './settle';

const lostClaims = counter('lost_claims_total', 'Rounds that were taken over before their worker began them');
const waitTime = histogram('queue_wait_seconds', 'From admission to claim');
const roundTime = histogram('round_seconds', 'From claim to commit');
const lockTime = histogram('lock_hold_seconds', 'How long a round held the write lock');
const roundSize = histogram('round_rows', 'Rows in a round', [1, 2, 4, 8, 16, 32, 64, 128, 256]);

/** Asks for batches. It may do nothing itself: each member is judged by its own token. */
const SERVER: Requester = { name: SERVER_ACTOR, kind: 'service', paths: [], readPaths: [ROOT], roles: [], groups: [] };

const TRIES_FOR_A_ROW = 3;
const SYSTEM_ERROR = refusal(
  'SYSTEM_ERROR',
  'The server kept failing as it landed this change.',
  "Try again. If it happens again, give the operation's id to the server's operator.",
);

/** Something went wrong that these rows may be to blame for. */
class RowFault extends Error {
  constructor(
    readonly rows: Row[],
    readonly verdict: Refusal,
    cause: unknown,
  ) {
    super('a row could not be landed', { cause });
  }
}

/** What went wrong in a round's earlier tries. */
interface Faults {
  byRow: Map<number, { count: number; verdict: Refusal }>;
  /** A fault could have been any row's. The first row then goes alone, and the others go back to their places. */
  shared: boolean;
}

/** Lands a claimed round (B3). If a row throws, the transaction starts again. A row that keeps throwing fails alone. */
export async function landRound(repo: Monorepo, landers: Landers, roundId: string): Promise<void> {
  const endRound = roundTime.startTimer();
  const faults: Faults = { byRow: new Map(), shared: false };
  for (;;) {
    try {
      const announce = await transaction(repo.db, (tx) => landRows(repo, landers, tx, roundId, faults));
      await failpoint('land.afterCommit');
      announce();
      endRound();
      return;
    } catch (error) {
      if (!(error instanceof RowFault)) throw error;
      noteFault(repo, faults, error);
    }
  }
}

/** Throws once even the row's refusal cannot be written. The round is then taken over like a dead one. */
function noteFault({ log }: Monorepo, faults: Faults, { rows, verdict, cause, message }: RowFault): void {
  const [row] = rows;
  if (!row || rows.length > 1) {
    log.error({ err: cause, operationIds: rows.map(({ operationId }) => operationId) }, message);
    faults.shared = true;
    return;
  }
  log.error({ err: cause, operationId: row.operationId }, message);
  const count = (faults.byRow.get(row.id)?.count ?? 0) + 1;
  if (count > TRIES_FOR_A_ROW) throw cause;
  faults.byRow.set(row.id, { count, verdict });
}

async function landRows(repo: Monorepo, landers: Landers, tx: Tx, roundId: string, faults: Faults): Promise<Announce> {
  const [, claimed, control, mark] = await Promise.all([
    takeWriteLock(tx),
    findRoundRows(tx, roundId),
    readControl(tx),
    readRootMark(tx),
    run(tx, sql`SAVEPOINT round`),
  ]);
  const endLock = lockTime.startTimer();
  // A round that was taken over has no rows any more, so a worker that was given up for dead writes nothing.
  if (claimed.length === 0) return () => lostClaims.inc();
  if (control.hardStopped) return putRoundBack(tx, roundId).then(() => () => undefined);

  const aloneAt = faults.shared ? 0 : claimed.findIndex((row) => landers.goesAlone(row));
  const rows = aloneAt < 0 ? claimed : claimed.slice(0, Math.max(aloneAt, 1));
  const parts = rows.flatMap((row) => landers.partsOf(row));
  const [round, tokens] = await Promise.all([openRound(repo, tx, parts, landers.commonFacts), readTokens(tx, rows)]);
  const { ledger } = round;
  const oldRoot = ledger.root;
  const expected = expectedRoot(oldRoot, mark, rows);
  if (expected) return hardStop(repo, tx, claimed, expected);
  await failpoint('land.locked');

  const drafts = new Drafts(repo.store);
  const decided: Decided[] = [];
  for (const row of rows) {
    const fault = faults.byRow.get(row.id);
    const hopeless = fault && fault.count >= TRIES_FOR_A_ROW && failed(fault.verdict);
    decided.push({ row, outcome: hopeless || (await decide(landers, round, drafts, row, tokens.get(row.requester))) });
  }
  await repo.store.write(drafts).catch(blame(rows));
  await failpoint('land.objectsStored');

  const [swapped, announce] = await Promise.all([
    swapRoot(tx, oldRoot, ledger.root),
    settleRows(repo, tx, decided, round),
    saveMoves(tx, ledger.moves),
    ...round.writes.map((write) => write()),
  ]).catch(blame(rows));
  if (!swapped) {
    await run(tx, sql`ROLLBACK TO SAVEPOINT round`);
    return hardStop(repo, tx, claimed, oldRoot);
  }
  if (rows.length < claimed.length) await putRoundBack(tx, roundId);
  await failpoint('land.beforeCommit');
  return () => {
    announce();
    endLock();
    roundSize.observe(rows.length);
    for (const row of rows) waitTime.observe(row.waitedSeconds);
  };
}

async function readTokens(tx: Tx, rows: Row[]): Promise<Map<string, Requester>> {
  const tokens = await findValidTokens(tx, [...new Set(rows.map(({ requester }) => requester))]);
  return new Map([SERVER, ...tokens].map((token) => [token.name, token]));
}

async function decide(
  landers: Landers,
  round: Round,
  kept: Drafts,
  row: Row,
  requester: Requester | undefined,
): Promise<RowOutcome> {
  if (!requester) return failed(tokenRevoked(row.requester));
  try {
    await failpoint(`land.row.${row.path.replaceAll('/', '_')}`);
    const drafts = new Drafts(kept);
    const outcome = await land(landers, row.change.type, { ...round, row, requester, drafts });
    if (isRefusal(outcome)) return failed(outcome);
    kept.adopt(drafts);
    return outcome;
  } catch (error) {
    return blame([row])(error);
  }
}

function land<Type extends keyof Changes>(
  { byType }: Landers,
  type: Type,
  landing: Landing<Changes[Type]>,
): Promise<RowOutcome | Refusal> {
  return byType[type](landing);
}

function blame(rows: Row[]): (error: unknown) => never {
  return (error) => {
    throw new RowFault(rows, isDiskFull(error) ? DISK_FULL : SYSTEM_ERROR, error);
  };
}
