import { parsePath, type RepoPath } from '../../core/paths';
import { refusal } from '../../core/refusal';
import type { Limits } from '../../runtime/settings';
import { orProblem, Problem } from '../problem';

/** The directory that the first part of a Git URL names. `.git` at its end is optional. */
export function directoryInUrl(encoded: string, limits: Limits): RepoPath {
  let text: string;
  try {
    text = decodeURIComponent(encoded);
  } catch {
    throw new Problem(refusal('INVALID_PATH', 'The path is not percent-encoded UTF-8.', 'Write % as %25.'));
  }
  const tidy = text.split('/').filter(Boolean).join('/');
  return orProblem(parsePath(tidy.replace(/\.git$/, ''), limits));
}
