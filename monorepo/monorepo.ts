import type { Pool } from 'pg';
import { EMPTY_TREE } from '../core/oid';
import { ROOT } from '../core/paths';
import { inOwnName } from '../core/provenance';
import { UserError } from '../core/user-error';
import { explained } from '../db/connection';
import { Database } from '../db/database';
import { findInstallation, insertInstallation, setPushPolicy, type Installation } from '../db/installation';
import { takeWriteLock } from '../db/locks';
import { migrate } from '../db/migrate';
import { findMountOutside } from '../db/mounts';
import { Notifier, TOPICS } from '../db/notifier';
import { transaction } from '../db/pool';
import { countActive, lockControl } from '../db/queue';
import type { Tx } from '../db/sql';
import { insertRoot, readRootMark, saveMoves } from '../db/views';
import { Drafts } from '../git/object';
import { generateSigningKey, Signer } from '../git/signing';
import { ObjectStore } from '../git/store';
import type { Logger } from '../runtime/log';
import type { Settings } from '../runtime/settings';
import type { Workflows } from '../runtime/workflows';

/** All that work on the monorepo needs. None of it is the only copy of anything. */
export interface Monorepo {
  installationId: string;
  settings: Settings;
  log: Logger;
  databaseUrl: string;
  db: Pool;
  /** Connections for `holdingOffGc`. Slow uploads can use these up without starving the queue. */
  uploadDb: Pool;
  notifier: Notifier;
  store: ObjectStore;
  signer: Signer;
  workflows: Workflows;
  close(): Promise<void>;
}

/** Migrates the database and, at the first start, makes the signing key and the root. */
export async function openMonorepo(
  settings: Settings,
  databaseUrl: string,
  workflows: Workflows,
  log: Logger,
  stopping: AbortSignal,
): Promise<Monorepo> {
  const database = new Database(databaseUrl, settings.database, log);
  await migrate(database, stopping);
  const store = await ObjectStore.open(settings);
  workflows.pace.follow(store.lanes.smallPacks);
  const db = database.pool(settings.database.connections);
  const uploadDb = database.pool(3 * settings.limits.gitProcesses);
  const notifier = new Notifier(database);
  notifier.on(TOPICS.purged, () => store.forget());
  const close = async (): Promise<void> => {
    store.close();
    notifier.stop();
    await database.close();
  };
  try {
    const { id, signingKey } = await transaction(db, (tx) => openInstallation(tx, store));
    const signer = await Signer.fromKey(signingKey);
    return { installationId: id, settings, log, databaseUrl, db, uploadDb, notifier, store, signer, workflows, close };
  } catch (error) {
    await close();
    throw explained(error);
  }
}

async function openInstallation(tx: Tx, store: ObjectStore): Promise<Installation> {
  const { pushPolicy, data, importDir } = store.settings;
  let installation = await findInstallation(tx);
  if (!installation) {
    await takeWriteLock(tx);
    installation = (await findInstallation(tx)) ?? (await found(tx, store));
  }
  if (!(await store.info([(await readRootMark(tx)).commit]))[0]) {
    throw new UserError(`${data} does not hold this database's objects. Every process needs the same --data.`);
  }
  const stranded = await findMountOutside(tx, importDir);
  if (stranded) {
    throw new UserError(
      `importDir cannot be ${importDir} while a repository is mounted at ${stranded.path}. Start with the old value.`,
    );
  }
  if (installation.pushPolicy !== pushPolicy) {
    await lockControl(tx);
    if ((await countActive(tx)) > 0) {
      throw new UserError(
        `pushPolicy cannot change from ${installation.pushPolicy} to ${pushPolicy} while the queue has rows. ` +
          'Start with the old value, run `trunkline queue pause`, and let the queue drain.',
      );
    }
    await setPushPolicy(tx, pushPolicy);
  }
  return installation;
}

async function found(tx: Tx, store: ObjectStore): Promise<Installation> {
  const installation = await insertInstallation(tx, await generateSigningKey(), store.settings.pushPolicy);
  const drafts = new Drafts(store);
  drafts.add('tree', Buffer.alloc(0));
  const signer = await Signer.fromKey(installation.signingKey);
  const first = { ...inOwnName(Math.floor(Date.now() / 1000), 'Start the monorepo'), tree: EMPTY_TREE, parents: [] };
  const root = { commit: await signer.addSigned(drafts, first), tree: EMPTY_TREE };
  await store.write(drafts);
  await insertRoot(tx, root);
  await saveMoves(tx, [{ path: ROOT, to: root, reason: 'created' }]);
  return installation;
}
