import { existsSync } from 'node:fs';
import { chown, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UserError } from '../../core/user-error';
import { syncToDisk } from '../../runtime/files';
import type { Account } from './postgres-account';
import { complaint, run } from './programs';

export const SUPERUSER = 'trunkline';
const DRAFT_PREFIX = 'postgres.draft-';

/** Makes the cluster if there is none, and sees that the account owns it. */
export async function ensureCluster(clusterDir: string, account: Account): Promise<void> {
  if (!existsSync(join(clusterDir, 'PG_VERSION'))) await createCluster(clusterDir, account);
  const { owner } = account;
  if (owner && (await stat(clusterDir)).uid !== owner.uid) {
    await run('chown', ['-R', `${owner.uid}:${owner.gid}`, clusterDir]);
  }
}

/** Drafts it under another name, so that an interrupted initdb is never taken for a cluster. */
async function createCluster(clusterDir: string, account: Account): Promise<void> {
  const dataDir = dirname(clusterDir);
  for (const name of (await readdir(dataDir)).filter((entry) => entry.startsWith(DRAFT_PREFIX))) {
    await rm(join(dataDir, name), { recursive: true, force: true, maxRetries: 5 });
  }
  const draft = await mkdtemp(join(dataDir, DRAFT_PREFIX));
  if (account.owner) await chown(draft, account.owner.uid, account.owner.gid);

  // Trust is safe: the only way in is a socket in a directory that no other user can enter.
  const flags = [
    `--username=${SUPERUSER}`,
    '--encoding=UTF8',
    '--locale=C',
    '--auth-local=trust',
    '--auth-host=reject',
  ];
  const { file, args, ...options } = account.command('initdb', [`--pgdata=${draft}`, ...flags]);
  try {
    await run(file, args, { ...options, cwd: '/' });
    await rename(draft, clusterDir);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    throw new UserError(`Could not create a PostgreSQL cluster in ${clusterDir}:\n${complaint(error)}`);
  }
  await syncToDisk(dataDir);
}
