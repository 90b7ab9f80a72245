import { BRANCHES_OFF, IMPORTED_REFS, type LeftRef } from '../../../core/imports';
import { BRANCHES } from '../../../core/mounts';
import type { RepoPath } from '../../../core/paths';
import { UserError } from '../../../core/user-error';
import type { Api } from '../../client/command';
import { gitUrl, pushTo, userGit } from '../../client/git';

export interface RefsImported {
  tags: number;
  branches: number;
  left: LeftRef[];
}

interface Source {
  cwd: string;
  /** What became main. */
  branch: string;
  /** Uploads the large files of every branch and tag. */
  sendLfs: () => Promise<void>;
}

const REMOTE_ONLY = 'It is only a remote-tracking branch. Import from the URL, or check it out first.';

/** Brings the source's tags and other branches, once its main is in. Whatever fails here leaves that import standing. */
export async function importRefs(api: Api, path: RepoPath, { cwd, branch, sendLfs }: Source): Promise<RefsImported> {
  const main = await userGit(['rev-parse', '--verify', '--symbolic-full-name', '--end-of-options', branch], { cwd });
  const format = '--format=%(if)%(symref)%(then)%(else)%(refname)%(end)';
  const refs = (await userGit(['for-each-ref', format], { cwd })).split('\n');
  const tags = refs.filter((ref) => ref.startsWith('refs/tags/'));
  const branches = refs.filter((ref) => ref.startsWith(BRANCHES) && ref !== main);
  const all = new Set(refs);
  const remote = refs.filter(
    (ref) =>
      ref.startsWith('refs/remotes/') && ref !== main && !all.has(ref.replace(/^refs\/remotes\/[^/]+\//, BRANCHES)),
  );
  const areOn = branches.length > 0 && (await api.call('GET /branches', { query: { path, limit: 1 } })).enabled;
  const leave = (some: string[], reason: string): LeftRef[] => some.map((ref) => ({ ref, reason }));
  const left = [...leave(areOn ? [] : branches, BRANCHES_OFF), ...leave(remote, REMOTE_ONLY)];
  const sent = [...(areOn ? branches : []), ...tags];
  if (sent.length === 0) return { tags: 0, branches: 0, left };

  const heads = `${IMPORTED_REFS}heads/`;
  // In a push, git holds a negative refspec against the destination.
  const butMain = main.startsWith(BRANCHES) ? [`^${heads}${main.slice(BRANCHES.length)}`] : [];
  const refspecs = [`refs/tags/*:${IMPORTED_REFS}tags/*`, ...(areOn ? [`${BRANCHES}*:${heads}*`, ...butMain] : [])];
  try {
    // A tag is taken only on a branch that comes, and the large files of main are there already.
    if (areOn) await sendLfs();
    const { code, operationIds } = await pushTo(gitUrl(api.location, path), refspecs, [], {
      cwd,
      server: api.location,
      show: false,
    });
    if (code) throw new UserError(`The server refused the push of tags and branches (${code}).`);
    const { result } = await api.call('GET /operations/:id', { params: { id: operationIds.at(-1) ?? '' } });
    const landed = result as unknown as RefsImported;
    return { ...landed, left: [...left, ...landed.left] };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { tags: 0, branches: 0, left: [...left, ...leave(sent, error.message)] };
  }
}
