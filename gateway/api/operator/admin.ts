import { deny, type Requester } from '../../../core/access';
import { ROOT, type RepoPath } from '../../../core/paths';
import { orProblem } from '../../problem';

/** Gives the admin's name. What touches the whole server takes an admin of `/`. */
export function requireAdmin(requester: Requester, paths: RepoPath[] = [ROOT]): string {
  for (const path of paths) orProblem(deny(requester, 'admin', path));
  return requester.name;
}
