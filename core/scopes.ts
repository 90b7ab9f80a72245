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

export function denyRead(reader: Reader, path: string): Refusal | undefined {
  return reads(reader, path) ? undefined : mayNotRead(reader, path);
}

/** The same whether or not the path exists. It is repeated to the token, so it has to be one that the token gave. */
export function mayNotRead(reader: Reader, path: string): Refusal {
  const reason = refusal(
    'OUT_OF_SCOPE',
    `Token ${reader.name} may not read ${path}, only inside ${reader.readPaths.join(', ')}.`,
    'Work inside those paths, or ask an admin for a wider token: trunkline token create NAME --read PATH',
  );
  return { ...reason, reveals: reader.readPaths };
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
  return invalidRequest(
    'The worktree role needs a token that reads /, since a worktree is no sandbox.',
    'Use a clone.',
  );
}

export function readsAll(reader: Pick<Reader, 'readPaths'>, paths: string[]): boolean {
  return paths.every((path) => reads(reader, path));
}

/** For a path that only narrows a list. One above the read paths will do, since the list is filtered too. */
export function denyListing(reader: Reader, path: RepoPath): Refusal | undefined {
  return reader.readPaths.some((scope) => covers(path, scope)) ? undefined : denyRead(reader, path);
}

/** The read paths as the database takes them: a path is read if, with a slash added, it starts with one of these. */
export function prefixesOf({ readPaths }: Pick<Reader, 'readPaths'>): string[] {
  return readPaths.map((path) => (path === ROOT ? path : `${path}/`));
}
