import type { Context } from 'koa';
import type { Requester } from '../../core/access';
import { ZERO } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { isRefusal, type Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { holdingOffGc } from '../../db/locks';
import type { Operation } from '../../db/operations';
import type { Db } from '../../db/sql';
import type { ByteReader } from '../../git/byte-reader';
import { receivePack, type Screen, type Strictness } from '../../git/ingest';
import type { PushRequest } from '../../git/push-request';
import type { Monorepo } from '../../monorepo/monorepo';
import { outcomeUnknown } from '../../monorepo/operations/requests';
import { awaitOperation, type AwaitOptions } from '../../monorepo/queue/await';
import { confinePush } from '../../monorepo/scopes/push';
import { explainBadPack } from '../../monorepo/secrets/purged';
import { screenFor } from '../../monorepo/secrets/screen';
import { histogram } from '../../runtime/metrics';
import { refusalForGit } from '../turns';
import type { PushReport } from './report';

const KEEP_ALIVE_MS = 5000;
const storeTime = histogram('pack_store_seconds', "From a push's first byte of pack to its recorded operation");
const outcomeTime = histogram('outcome_wait_seconds', "From a push's recorded operation to its answer");

/** A push whose commands have been read, and whose pack has not. A handler answers on `report`, or gives a refusal. */
export interface IncomingPush extends PushRequest {
  ctx: Context;
  repo: Monorepo;
  path: RepoPath;
  requester: Requester;
  body: ByteReader;
  report: PushReport;
  /** Fires if the client hangs up. */
  signal: AbortSignal;
}

/** Screens and stores the pack, then runs `record`, with GC held off throughout: what `record` writes keeps the objects alive. */
export async function storePack<T>(
  push: IncomingPush,
  strictness: Strictness,
  record: (db: Db) => Promise<T | Refusal>,
): Promise<T | Refusal> {
  const { ctx, repo, path, requester, commands, body, report } = push;
  const offer = { path, requester: requester.name, commands };
  const endStore = storeTime.startTimer();
  const keepingAlive = setInterval(() => report.keepAlive(), KEEP_ALIVE_MS);
  try {
    return await receivePack(repo.store, body, strictness, (unpack) =>
      holdingOffGc(repo.uploadDb, async (db) => {
        const refused = await unpack(screenFor(repo, db, offer), confinement(push, db));
        return refused ? explainBadPack(db, refused, push) : record(db);
      }),
    );
  } catch (error) {
    return refusalForGit(repo, ctx, error);
  } finally {
    clearInterval(keepingAlive);
    endStore();
  }
}

/** Keeps a limited token's push to the objects that it may name. */
function confinement({ repo, path, requester, commands, signal }: IncomingPush, db: Db): Screen | undefined {
  if (!isLimited(requester)) return undefined;
  const tips = commands.map(({ newId }) => newId).filter((id) => id !== ZERO);
  return (pack) => confinePush({ db, store: repo.store, reader: requester, path, signal }, pack, tips);
}

/** Names the operation to the client, and shows its progress. If the outcome is unknown, it says so and gives undefined. */
export async function follow<Request>(
  { repo, report, signal }: IncomingPush,
  operation: Operation<Request>,
  until?: AwaitOptions['until'],
): Promise<Operation<Request> | undefined> {
  report.say(`operation ${operation.operationId}`);
  const endWait = outcomeTime.startTimer();
  const found = await awaitOperation(repo, operation, { signal, until, onWaiting: (place) => report.waiting(place) });
  endWait();
  if (!found) report.fail(outcomeUnknown(operation.operationId));
  return found;
}

/** Follows an operation to its verdict, and answers with that. */
export async function answerWith(
  push: IncomingPush,
  recorded: { operation: Operation } | Refusal,
): Promise<Refusal | undefined> {
  if (isRefusal(recorded)) return recorded;
  const verdict = (await follow(push, recorded.operation))?.verdict;
  if (verdict?.state !== 'done') return verdict?.refusal;
  push.report.say(...(verdict.notes ?? []));
  push.report.accept();
  return undefined;
}
