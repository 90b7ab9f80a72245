import { childOf, type RepoPath } from '../../../core/paths';
import { shellWord } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import type { Api } from '../../client/api';
import { connect, type ClientFlags } from '../../client/command';

/** Connects for a command about this path. In a clone, a relative one would silently guard the wrong place. */
export function connectFor(path: string | undefined, flags: ClientFlags): Api {
  const api = connect(flags);
  const { clonePath } = api.location;
  if (path === undefined || path.startsWith('/') || clonePath === undefined) return api;
  const meant = path === '.' ? clonePath : childOf(clonePath as RepoPath, path);
  throw new UserError(`Give the path from the monorepo's root, such as ${shellWord(meant)}.`);
}
