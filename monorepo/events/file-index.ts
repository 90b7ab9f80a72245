import type { Oid } from '../../core/oid';
import { TOPICS } from '../../db/notifier';
import { transaction } from '../../db/pool';
import { clearIndex, readWatermark, setWatermark, tryLockIndex, updateFiles, type FileUpdate } from '../../db/reads';
import type { Tx } from '../../db/sql';
import { readRoot } from '../../db/views';
import type { ObjectReader } from '../../git/object';
import { kindOf } from '../../git/tree';
import { changedFiles } from '../../git/tree-paths';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import type { Follower, Pass } from './follower';

const BATCH_FILES = 1000;
const BATCH_BYTES = 1 << 20;

/** Brings the index from its watermark to the present root, however many landings lie between them. */
export function indexFollower(repo: Monorepo): Follower {
  const isBehind = async (): Promise<boolean> => {
    const { watermark, rootCommit } = await readWatermark(repo.db);
    return watermark !== rootCommit;
  };
  return {
    workflow: 'fileIndex',
    topic: TOPICS.round,
    restMs: () => 500,
    isBehind,
    async pass(signal) {
      if (!(await isBehind())) return 'nothing';
      await failpoint('index.before');
      const pass = await transaction(repo.db, (tx) => catchUp(repo, tx, signal));
      await failpoint('index.after');
      return pass;
    },
  };
}

/** One transaction, so the index always describes exactly one root. The root is read under the lock, so never an older one. */
async function catchUp({ store }: Monorepo, tx: Tx, signal: AbortSignal): Promise<Pass> {
  const [mark, root] = await Promise.all([tryLockIndex(tx), readRoot(tx)]);
  if (!mark) return 'nothing';
  // After a hard stop an operator may accept a root with another history, and GC then removes the old one.
  const isGone = mark.commit !== null && !(await store.info([mark.commit]))[0];
  for await (const batch of batchesOfChanges(store, isGone ? await clearIndex(tx) : mark.tree, root.tree)) {
    signal.throwIfAborted();
    await updateFiles(tx, batch);
    await failpoint('index.batch');
  }
  await setWatermark(tx, root);
  return 'finished';
}

async function* batchesOfChanges(objects: ObjectReader, from: Oid, to: Oid): AsyncGenerator<FileUpdate[]> {
  let batch: FileUpdate[] = [];
  let bytes = 0;
  for await (const { path, after } of changedFiles(objects, from, to)) {
    batch.push({ path, blob: after && kindOf(after) !== 'submodule' ? after.id : undefined });
    bytes += path.length;
    if (batch.length < BATCH_FILES && bytes < BATCH_BYTES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
