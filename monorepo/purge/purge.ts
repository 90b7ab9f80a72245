import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientBase } from 'pg';
import type { Shape } from '../../core/api';
import { operationId as idOfOperation } from '../../core/ids';
import type { Oid } from '../../core/oid';
import { Leak, OUT_OF_REACH, tidyText } from '../../core/purge';
import { invalidRequest, refusal, RefusedError, type Refusal } from '../../core/refusal';
import { oneLine } from '../../core/text';
import { TOPICS } from '../../db/notifier';
import { transaction, transactionOn, withConnection } from '../../db/pool';
import { admitWriters, keepWritersOut } from '../../db/purge';
import { findPurged } from '../../db/secrets';
import type { Db } from '../../db/sql';
import { findHistoryTips } from '../../db/storage';
import { DISK_FULL } from '../../git/ingest';
import type { ObjectType } from '../../git/object';
import { StoreFiles } from '../../git/purge/files';
import { Rewriter } from '../../git/purge/rewriter';
import { clearLeftovers, strandedPackFiles } from '../../git/storage/leftovers';
import { DamageError } from '../../git/storage/pack-index';
import { extendCommitGraph } from '../../git/storage/packing';
import { failpoint } from '../../runtime/failpoints';
import { hasCode } from '../../runtime/files';
import type { Monorepo } from '../monorepo';
import { wakeWorkflows } from '../operations/conclude';
import { findLeftBehind } from '../secrets/purged';
import { tryDiscard } from '../storage/discard';
import { withUpkeepLock, type Upkeep } from '../storage/lock';
import { hasRoomFor } from '../storage/repack';
import { findMoving, switchHistory, type Purge, type Reach, type Switched } from './round';
import { purgeRows } from './rows';

type Request = Shape<'POST /purge', 'body', 'output'>;
type Report = Shape<'POST /purge', 'response', 'input'>;

interface Job extends Purge {
  repo: Monorepo;
  upkeep: Upkeep;
  files: StoreFiles;
}

/** New writes queue behind a wait for the locks, so each wait is short. */
const LOCK_WAIT_MS = 3000;
const MOST_LOCK_TRIES = 60;
const LOCK_NOT_AVAILABLE = '55P03';
const DEADLOCK = '40P01';
/** How long a clone that began before the purge may go on reading an old pack. */
const CLONE_GRACE_MS = 10_000;

const STORE_BUSY = refusal('STORE_BUSY', 'Uploads kept the purge from starting. Nothing was changed.', 'Run it again.');

/**
 * Removes a text or a blob from all history. It runs in the process that was asked, so that the text is only ever in
 * memory. `signal` ends a dry run; a purge goes on without its caller.
 */
export async function purge(
  repo: Monorepo,
  actor: string,
  request: Request,
  signal: AbortSignal,
): Promise<Report | Refusal> {
  const { text, blob, dryRun } = request;
  const refused = blob === undefined ? undefined : await judgeBlob(repo, blob);
  if (refused) return refused;
  const leak = new Leak(text === undefined ? undefined : tidyText(text));
  const operationId = idOfOperation(repo.installationId, ['purge', randomUUID()]);
  try {
    return await withUpkeepLock(repo.uploadDb, 'purge', dryRun ? { signal } : {}, async (upkeep) => {
      const rewriter = new Rewriter(repo.store, repo.signer, { leak, blob, dryRun, ...upkeep });
      const job = { repo, upkeep, files: new StoreFiles(repo.store), operationId, actor, leak, rewriter };
      return perform(job, dryRun).finally(() => rewriter.close());
    });
  } catch (error) {
    if (error instanceof RefusedError) return error.refusal;
    if (!(error instanceof DamageError)) throw error;
    return refusal('STORE_DAMAGED', `The store is damaged: ${oneLine(error.message)}.`, 'name what:  trunkline verify');
  }
}

async function judgeBlob({ db, store }: Monorepo, id: Oid): Promise<Refusal | undefined> {
  const [[info], [purged]] = await Promise.all([store.info([id]), findPurged(db, [id])]);
  if ((info ?? purged)?.type !== 'blob') {
    return refusal('NOT_FOUND', `The server has no blob ${id}.`, "Find a file's blob: git rev-parse COMMIT:FILE");
  }
  return info?.size === 0
    ? invalidRequest('blob: that is the content of every empty file.', 'Check the id.')
    : undefined;
}

async function perform(job: Job, dryRun: boolean): Promise<Report> {
  const { repo, upkeep, leak, rewriter, files } = job;
  upkeep.progress('searching the database');
  const rows = await transaction(repo.db, (tx) => purgeRows(tx, { leak }));
  // A purge that died after its commit has left these behind.
  for await (const { id, type, newId } of findLeftBehind(repo))
    rewriter.replaced.set(id, { type: type as ObjectType, newId });
  await rewriter.take(files.arrivals());
  const isFound = rewriter.replaced.size + rewriter.largeFiles.replaced.size + Object.keys(rows).length > 0;
  if (dryRun || !isFound) {
    if (!dryRun) await tidyUp(job);
    return reportOf(
      job,
      { ...(await findMoving(repo.db, rewriter)), rows },
      { dryRun, operationId: null, heldWritesMs: 0 },
    );
  }
  await failpoint('purge.rewritten');
  await catchUp(job);
  await failpoint('purge.copied');
  // This look takes in the copies, so that little is left to do while writes wait.
  await catchUp(job);

  const { result: switched, heldMs } = await withWritersOut(job, (db) => takeEffect(job, db));
  await failpoint('purge.released');
  await resume(repo, switched);
  await tidyUp(job);
  return reportOf(job, switched, { dryRun, operationId: job.operationId, heldWritesMs: heldMs });
}

/** Rewrites what has been stored since the last look, and copies what may stay out of each pack that has to go. */
async function catchUp({ repo: { store }, upkeep, rewriter, files }: Job): Promise<void> {
  await rewriter.take(files.arrivals());
  for (const pack of await files.packsToCopy(rewriter.replaced)) {
    if (!hasRoomFor(store, pack.bytes)) throw new RefusedError(DISK_FULL);
    upkeep.progress('copying packs');
    await files.copy(pack, rewriter.replaced, upkeep.signal);
  }
}

async function withWritersOut<T>(
  { repo, upkeep }: Job,
  work: (db: ClientBase) => Promise<T>,
): Promise<{ result: T; heldMs: number }> {
  for (let tries = 0; tries < MOST_LOCK_TRIES; tries++) {
    upkeep.progress('waiting for writes to finish');
    try {
      return await withConnection(repo.uploadDb, async (db) => {
        const startedAt = Date.now();
        await keepWritersOut(db, LOCK_WAIT_MS);
        const result = await work(db);
        await admitWriters(db);
        return { result, heldMs: Date.now() - startedAt };
      });
    } catch (error) {
      if (!hasCode(error, LOCK_NOT_AVAILABLE, DEADLOCK)) throw error;
      await sleep(LOCK_WAIT_MS);
    }
  }
  throw new RefusedError(STORE_BUSY);
}

/** A crash before the commit changes nothing. One after it leaves only old objects that no ref names. */
async function takeEffect(job: Job, db: ClientBase): Promise<Switched> {
  const { repo, upkeep, rewriter, files } = job;
  await failpoint('purge.locked');
  await catchUp(job);
  upkeep.progress('moving every ref');
  await upkeep.confirm();
  await files.dropCommitGraph();
  const switched = await transactionOn(db, async (tx) => {
    const done = await switchHistory(repo, tx, job);
    await failpoint('purge.beforeCommit');
    return done;
  });
  await failpoint('purge.afterCommit');
  upkeep.progress('deleting the old objects');
  await upkeep.confirm();
  // These go first: while their pointers are stored, `verify` knows that the purge is unfinished.
  await rewriter.largeFiles.deleteReplaced();
  await files.retirePacks();
  await failpoint('purge.packsRetired');
  await files.deleteLoose(rewriter.replaced);
  await emptyCaches(repo, db);
  return switched;
}

async function resume(repo: Monorepo, { ended, restarted }: Switched): Promise<void> {
  const endedIds = ended.map(({ operationId }) => operationId);
  repo.notifier.tellHere(endedIds);
  wakeWorkflows(repo, endedIds);
  for (const operation of restarted) {
    // The reaper starts any that Temporal does not take now.
    await repo.workflows
      .start(operation)
      .catch((error: unknown) => repo.log.warn({ err: error }, 'cannot start the workflow'));
  }
}

async function emptyCaches({ notifier, store }: Monorepo, db: Db): Promise<void> {
  store.clones.clear();
  notifier.tellHere([TOPICS.purged]);
  await notifier.tellOthers(db, [TOPICS.purged]);
}

/** Deletes the packs that any job has retired. */
async function tidyUp(job: Job): Promise<void> {
  const { repo, upkeep } = job;
  const { store } = repo;
  await emptyCaches(repo, repo.db);
  await clearLeftovers(store);
  const retired = (): string[] => strandedPackFiles(store, { sparingClones: false });
  upkeep.progress('waiting for clones to finish');
  const until = Date.now() + CLONE_GRACE_MS;
  while (strandedPackFiles(store).length < retired().length && Date.now() < until) await sleep(100);
  for (let tries = 0; retired().length > 0; tries++) {
    if (tries === MOST_LOCK_TRIES) throw new Error('uploads kept the old packs from being deleted');
    if (!(await tryDiscard(repo, () => Promise.resolve(retired().map((path) => ({ path }))))))
      await sleep(LOCK_WAIT_MS);
  }
  upkeep.progress('writing the commit-graph');
  await extendCommitGraph(store, await findHistoryTips(repo.db), upkeep.signal);
}

function reportOf(
  { rewriter }: Job,
  { refs, proposals, rows }: Reach,
  outcome: Pick<Report, 'dryRun' | 'operationId' | 'heldWritesMs'>,
): Report {
  const types = [...rewriter.replaced.values()].map(({ type }) => type);
  const count = (type: string): number => types.filter((other) => other === type).length;
  const lfsObjects = rewriter.largeFiles.replaced.size;
  const counts = { blobs: count('blob'), commits: count('commit'), tags: count('tag'), lfsObjects };
  return { ...outcome, ...counts, fileNames: [...rewriter.fileNames], refs, proposals, rows, outOfReach: OUT_OF_REACH };
}
