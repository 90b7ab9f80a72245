import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { refusal, RefusedError } from '../../core/refusal';
import { requireMigratable } from '../../db/fitness';
import { isDatabaseEmpty } from '../../db/storage';
import { ObjectStore } from '../../git/store';
import { failpoint } from '../../runtime/failpoints';
import { syncToDisk } from '../../runtime/files';
import type { Settings } from '../../runtime/settings';
import { inUnits } from '../client/format';
import { lockDataDir } from '../embedded/lock';
import type { Show } from './backup';
import { withDatabase } from './database';
import { loadDatabase } from './dump';
import { contentsOf, copyFiles, emptyAgain } from './files';
import { damaged, DUMP, readManifest, type Manifest, type Sums } from './manifest';

const STORE = 'store.git';

/** Makes a server's data directory and database from a backup. If it fails, both are empty again. */
export async function restore(settings: Settings, source: string, show: Show): Promise<Manifest> {
  const { data } = settings;
  const { manifest, sums } = await readManifest(source);
  await requireEmpty(data, []);
  // Others may pass through, since PostgreSQL may have to run as another account.
  await mkdir(data, { recursive: true, mode: 0o711 });
  const lock = await lockDataDir(data);
  await requireEmpty(data, ['serve.lock']);
  try {
    await writeFile(join(data, '.gitignore'), '*\n');
    await withDatabase(settings, true, async (db) => {
      if (!(await isDatabaseEmpty(db.pool))) throw DATABASE_NOT_EMPTY;
      requireMigratable(db.facts);
      const staging = join(data, 'restoring');
      (await ObjectStore.open({ ...settings, data: staging })).close();
      await stage(source, staging, sums, (done) => show(`copied ${inUnits(done)} of ${inUnits(manifest.bytes)}`));
      show('loading the database');
      await loadDatabase(db, join(staging, DUMP));
      await rm(join(staging, DUMP));
      await failpoint('restore.loaded');
      await publish(staging, data);
    });
    return manifest;
  } catch (error) {
    await emptyAgain(data);
    throw error;
  } finally {
    await lock.release();
  }
}

const DATABASE_NOT_EMPTY = new RefusedError(
  refusal(
    'TARGET_NOT_EMPTY',
    'The database already has tables, and a restore never overwrites anything.',
    'Make a new database (createdb NAME), and name it in DATABASE_URL.',
  ),
);

async function requireEmpty(data: string, butFor: string[]): Promise<void> {
  if ((await contentsOf(data)).every((name) => butFor.includes(name))) return;
  const message = `${data} is not empty, and a restore never overwrites anything.`;
  throw new RefusedError(refusal('TARGET_NOT_EMPTY', message, 'Name a new directory with --data.'));
}

async function stage(source: string, staging: string, sums: Sums, onBytes: (total: number) => void): Promise<void> {
  const names = [...sums.keys()];
  const found = await copyFiles(
    names.map((name) => ({ from: join(source, name), to: join(staging, name) })),
    onBytes,
  );
  const changed = names.find((name, index) => found[index] !== sums.get(name));
  if (changed) throw damaged(source, `${changed} does not match its checksum`);
}

/** The store goes last. A server refuses a database whose objects it lacks, so it never serves half a restore. */
async function publish(staging: string, data: string): Promise<void> {
  for (const name of ['config', 'HEAD', '.']) await syncToDisk(join(staging, STORE, name));
  for (const name of [...(await readdir(staging)).filter((name) => name !== STORE), STORE]) {
    await rename(join(staging, name), join(data, name));
    await syncToDisk(data);
  }
  await rm(staging, { recursive: true });
}
