import { ZERO, type Oid } from './oid';
import { isBelow, type RepoPath } from './paths';
import { MAIN, type RefCommand } from './push';
import { refusal, type Refusal } from './refusal';
import { printable, shellWord, type ByteString } from './text';

/** An ordinary Git repository below `importDir`. The root holds the tree of `head`, its default branch. */
export interface Mount {
  path: RepoPath;
  head: ByteString;
}

export interface RefUpdate extends RefCommand {
  /** What an annotated tag points at in the end. */
  peeled?: Oid;
}

export const BRANCHES = 'refs/heads/';

/** Elsewhere these ask the server for something, so to store one as a plain ref would mislead. */
const RESERVED = /^refs\/(for|import|proposals)\//;
// eslint-disable-next-line no-control-regex -- as `git check-ref-format` has it
const MALFORMED = /[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/;

/** Each folder of a name is looked up, so the work grows with the square of its depth. */
const DEEPEST_REF = 16;

export function isRefName(name: ByteString): boolean {
  return /^refs\/[^/]+\/./s.test(name) && !MALFORMED.test(name);
}

/** `refs/heads/a/b/c` gives `refs/heads/a` and `refs/heads/a/b`. */
export function foldersOf(ref: ByteString): ByteString[] {
  const parts = ref.split('/');
  return parts.slice(3).map((_, depth) => parts.slice(0, depth + 3).join('/'));
}

export function judgeRefNames(commands: RefCommand[]): Refusal | undefined {
  const seen = new Set<ByteString>();
  for (const { ref } of commands) {
    if (RESERVED.test(ref)) {
      return refusal(
        'REF_RESERVED',
        `A mounted repository takes no proposals or imports, so ${printable(ref)} has no meaning here.`,
        'Push a branch, as to any Git server: git push origin HEAD',
      );
    }
    const invalid = (problem: string, hint: string): Refusal =>
      refusal('INVALID_REF', `${printable(ref)} ${problem}.`, hint);
    if (!isRefName(ref)) return invalid('is not a valid name for a ref', 'For the rules: git help check-ref-format');
    if (ref.split('/').length > DEEPEST_REF) return invalid(`has more than ${DEEPEST_REF} parts`, 'Use fewer slashes.');
    if (seen.has(ref)) return invalid('is given twice', 'Name each ref once.');
    seen.add(ref);
  }
  return undefined;
}

/** The mount that a push to `path` is for: the one there, or the one that it would make. */
export function mountFor(path: RepoPath, around: Mount[], commands: RefCommand[]): Mount | Refusal {
  const other = around.find((mount) => mount.path !== path);
  if (other && isBelow(other.path, path)) return readOnly(other.path);
  if (other) {
    return refusal(
      'MOUNT_NESTED',
      `${path} holds the mounted repository ${other.path}, and mounts do not nest.`,
      'Push to a path beside it. To see them all: trunkline mount list',
    );
  }
  const branches = commands
    .filter(({ ref, newId }) => ref.startsWith(BRANCHES) && newId !== ZERO)
    .map(({ ref }) => ref);
  const head = around[0]?.head ?? (branches.includes(MAIN) ? MAIN : branches[0]);
  if (head === undefined) {
    return refusal('NO_DEFAULT_BRANCH', `The first push to ${path} must hold a branch.`, 'git push origin HEAD');
  }
  if (commands.some(({ ref, newId }) => ref === head && newId === ZERO)) {
    return refusal(
      'DELETE_REFUSED',
      `${printable(head)} is the default branch of ${path}, and cannot be deleted.`,
      `An admin can unmount it, which discards all its branches and tags: trunkline mount remove ${shellWord(path)}`,
    );
  }
  return { path, head };
}

/** `present` must have each ref that is updated, each that is a folder of one, and each inside one. */
export function judgeUpdates(present: Map<ByteString, Oid>, updates: RefCommand[]): Refusal | undefined {
  const names = new Set(present.keys());
  for (const { ref, oldId, newId } of updates) {
    if ((present.get(ref) ?? ZERO) !== oldId) return staleRef(ref);
    if (newId === ZERO) names.delete(ref);
    else names.add(ref);
  }
  // A clone keeps refs as files, so it could not fetch both of such a pair.
  for (const name of names) {
    const folder = foldersOf(name).find((candidate) => names.has(candidate));
    if (folder === undefined) continue;
    return refusal(
      'REF_CONFLICT',
      `${printable(folder)} and ${printable(name)} cannot both exist.`,
      'Choose another name.',
    );
  }
  return undefined;
}

export function staleRef(ref: ByteString): Refusal {
  return refusal(
    'STALE_REF',
    `${printable(ref)} has changed since you fetched.`,
    'Fetch, rebase or merge, and push again: git pull --rebase && git push',
  );
}

export function readOnly(mount: RepoPath): Refusal {
  return refusal(
    'MOUNT_READ_ONLY',
    `${mount} is a mounted repository, and only a push to that very path changes what lies inside it.`,
    `Leave its files as they are, and make that change in a clone of ${mount}.`,
  );
}
