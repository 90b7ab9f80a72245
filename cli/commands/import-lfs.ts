import { UserError } from '../../core/user-error';
import { tryUserGit, userGit } from '../client/git';
import type { Location } from '../client/locate';

export interface LfsImport {
  cwd: string;
  /** The source is a fresh copy, so its large files are still with its origin. */
  isCopy: boolean;
  /** Undefined for every branch and tag. */
  commit: string | undefined;
  server: Location;
  url: string;
}

const SKIP = 'Or import only the pointer files, with --skip-lfs.';

/** Uploads every LFS object that the history names. It comes before the history, so no clone finds one missing. */
export async function importLfs({ cwd, isCopy, commit, server, url }: LfsImport): Promise<void> {
  const revisions = commit ? [commit] : ['--branches', '--tags'];
  const search = [
    'log',
    '-1',
    '--format=%H',
    '--full-history',
    '-Gfilter=lfs',
    ...revisions,
    '--',
    ':(top)*.gitattributes',
  ];
  if ((await userGit(search, { cwd })) === '') return;
  if (!(await tryUserGit(['lfs', 'version'])).ok) {
    throw new UserError(`The source keeps files in Git LFS, so install git-lfs. ${SKIP}`);
  }
  const refs = commit ? [commit] : [];
  if (isCopy && !(await tryUserGit(['lfs', 'fetch', '--all', 'origin', ...refs], { cwd })).ok) {
    throw new UserError(
      `Could not fetch all the source's LFS objects. See why with git lfs fetch --all in a clone. ${SKIP}`,
    );
  }
  // The source's own settings may name another LFS server.
  const config = [`lfs.url=${url}/info/lfs`, `lfs.pushurl=${url}/info/lfs`, `lfs.${url}/info/lfs.locksverify=false`];
  const push = [...config.flatMap((pair) => ['-c', pair]), 'lfs', 'push', '--all', url, ...refs];
  const { ok, stdout } = await tryUserGit(push, { cwd, server, show: true });
  process.stderr.write(stdout);
  if (!ok) {
    throw new UserError(
      `Could not upload the LFS objects, so no history was imported. If the source lacks some, run git lfs fetch --all in it. ${SKIP}`,
    );
  }
  if ((await tryUserGit(['config', '--blob', `${commit ?? 'HEAD'}:.lfsconfig`, 'lfs.url'], { cwd })).ok) {
    console.error(
      'Clones will ask the LFS server named in .lfsconfig, not this one, until you remove lfs.url from that file.',
    );
  }
}
