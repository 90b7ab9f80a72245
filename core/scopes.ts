import type { Requester } from './access';
import { covers, ROOT, type RepoPath } from './paths';
import { invalidRequest, refusal, type Refusal } from './refusal';

/**
 * How a request treats a limited token, which is one that does not read `/`.
 *
 * - `root`: refuses it. This is the safe choice.
 * - `filtered`: the handler refuses or leaves out whatever lies outside the token's read paths.
 * - `none`: the answer holds nothing of the monorepo.
 */
export type Scope = 'root' | 'filtered' | 'none';

export type Reader = Pick<Requester, 'name' | 'readPaths'>;

export function isLimited({ readPaths }: Pick<Reader, 'readPaths'>): boolean {
  return !readPaths.includes(ROOT);
}

export function reads({ readPaths }: Pick<Reader, 'readPaths'>, path: string): boolean {
  return readPaths.some((scope) => covers(scope, path as RepoPath));
}

/** The same whether or not the path exists. */
export function denyRead(reader: Reader, path: string): Refusal | undefined {
  if (reads(reader, path)) return undefined;
  return refusal(
    'OUT_OF_SCOPE',
    `Token ${reader.name} may not read ${path}, only inside ${reader.readPaths.join(', ')}.`,
    'Work inside those paths, or ask an admin for a wider token: trunkline token create NAME --read PATH',
  );
}

/** What the two lists of paths both cover. */
export function intersect(some: RepoPath[], others: RepoPath[]): RepoPath[] {
  const inside = (paths: RepoPath[], scopes: RepoPath[]): RepoPath[] =>
    paths.filter((path) => reads({ readPaths: scopes }, path));
  return [...new Set([...inside(some, others), ...inside(others, some)])];
}

/** Refuses rights that could not be kept inside the token's read paths. */
export function judgeRights(token: Pick<Requester, 'paths' | 'readPaths' | 'roles'>): Refusal | undefined {
  const blind = token.paths.find((path) => !reads(token, path));
  if (blind !== undefined) {
    return invalidRequest(`A token must read where it writes, and readPaths does not cover ${blind}.`, 'Add it there.');
  }
  if (!isLimited(token) || !token.roles.includes('worktree')) return undefined;
  return invalidRequest('The worktree role needs a token that reads /, since a worktree is no sandbox.', 'Use a clone.');
}
