import { existsSync } from 'node:fs';
import { chmod, mkdir, readdir, stat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { refusal, RefusedError } from '../../core/refusal';
import { UserError } from '../../core/user-error';
import { readRootMark } from '../../db/views';
import { takeInventory } from '../../git/storage/inventory';
import { ObjectStore } from '../../git/store';
import { withUpkeepLock, type Upkeep } from '../../monorepo/storage/lock';
import { failpoint } from '../../runtime/failpoints';
import { syncToDisk } from '../../runtime/files';
import type { Settings } from '../../runtime/settings';
import { inUnits } from '../client/format';
import { adminTokenFile } from '../data-dir';
import { lockDataDir } from '../embedded/lock';
import { withDatabase, type OpenDatabase } from './database';
import { dumpDatabase } from './dump';
import { contentsOf, copyFiles, emptyAgain, sumOfFile } from './files';
import { DUMP, writeManifest, type Manifest } from './manifest';

export type Show = (progress: string) => void;

/** Copies a server, running or stopped, into an empty directory. */
export async function backUp(settings: Settings, target: string, show: Show): Promise<Manifest> {
  const { data, database } = settings;
  if (!existsSync(join(data, 'store.git'))) {
    throw new UserError(`${data} is not a server's data directory. Name that with --data or --config.`);
  }
  if (!database.url && !existsSync(join(data, 'postgres'))) {
    throw new UserError(`${data} has no database of its own. Give the server's --config or DATABASE_URL.`);
  }
  await requireEmpty(target);
  // If a server has the lock, it is running the embedded PostgreSQL.
  const lock = database.url ? undefined : await lockDataDir(data).catch(() => undefined);
  const store = await ObjectStore.open(settings);
  try {
    return await withDatabase(settings, lock !== undefined, async (db) => {
      if (!db.facts.isInstalled || !(await store.info([(await readRootMark(db.pool)).commit]))[0]) {
        throw new UserError(`The database does not belong with ${data}. Give the server's --config or DATABASE_URL.`);
      }
      const onWaiting = (other: string): void => show(`waiting for ${other}`);
      return withUpkeepLock(db.pool, 'backup', { onWaiting }, (upkeep) => {
        const progress: Show = (text) => [show(text), upkeep.progress(text)];
        return intoEmpty(target, () => write(store, db, target, { ...upkeep, progress }));
      });
    });
  } finally {
    store.close();
    await lock?.release();
  }
}

async function requireEmpty(target: string): Promise<void> {
  if ((await contentsOf(target)).length === 0) return;
  const message = `${target} is not empty, and a backup never overwrites anything.`;
  throw new RefusedError(refusal('TARGET_NOT_EMPTY', message, 'Give each backup a new directory.'));
}

async function intoEmpty<T>(target: string, work: () => Promise<T>): Promise<T> {
  await requireEmpty(target); // Another backup may have filled it while this one waited.
  await mkdir(target, { recursive: true });
  await chmod(target, 0o700);
  await syncToDisk(dirname(target));
  try {
    return await work();
  } catch (error) {
    await emptyAgain(target);
    throw error;
  }
}

/** The database comes first. Whatever it names was stored before, and nothing is removed while the lock is held. */
async function write(store: ObjectStore, db: OpenDatabase, target: string, upkeep: Upkeep): Promise<Manifest> {
  const startedAt = new Date();
  const dump = join(target, DUMP);
  upkeep.progress('dumping the database');
  await dumpDatabase(db, dump, upkeep.signal);
  await failpoint('backup.dumped');

  const names = (await filesOf(store)).map((path) => relative(store.settings.data, path));
  const copies = names.map((name) => ({ from: join(store.settings.data, name), to: join(target, name) }));
  let bytes = 0;
  for (const { from } of copies) bytes += (await stat(from)).size;
  const sums = await copyFiles(copies, (done) => upkeep.progress(`copied ${inUnits(done)} of ${inUnits(bytes)}`));
  const all = new Map(names.map((name, index) => [name, sums[index] ?? ''])).set(DUMP, await sumOfFile(dump));
  await failpoint('backup.copied');
  await upkeep.confirm();
  return writeManifest(target, all, startedAt, bytes + (await stat(dump)).size);
}

/** The commit-graph is left out, since the next repacking makes it again. */
async function filesOf({ objectsDir, settings: { data } }: ObjectStore): Promise<string[]> {
  const { loose, packs } = await takeInventory(objectsDir);
  const ofPacks = packs.flatMap(({ stem }) => ['pack', 'idx', 'rev', 'keep'].map((ending) => `${stem}.${ending}`));
  const lfsDir = join(data, 'lfs');
  const inLfs = existsSync(lfsDir) ? await readdir(lfsDir, { recursive: true }) : [];
  return [
    ...loose.map(({ path }) => path),
    ...[...ofPacks, adminTokenFile(data)].filter((path) => existsSync(path)),
    ...inLfs.filter((name) => /^[0-9a-f]{2}\/[0-9a-f]{62}$/.test(name)).map((name) => join(lfsDir, name)),
  ];
}
