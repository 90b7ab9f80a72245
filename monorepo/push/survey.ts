import type { StoredCommit } from '../../core/commit';
import { LONGEST_NAME_BYTES, LONGEST_PATH_BYTES, nameTooLong } from '../../core/files/findings';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, nestedTooDeep, ROOT, type RepoPath } from '../../core/paths';
import { climbOf } from '../../core/push';
import { overLimit, refusal, type Refusal } from '../../core/refusal';
import { oneLine, printable, toBytes, type ByteString } from '../../core/text';
import { readBrief } from '../../git/commit';
import { MissingObjectError, readBody, type ObjectType } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { kindOf, treeIdOf, type TreeEntry } from '../../git/tree';
import { eachChange } from '../../git/tree-paths';
import { breathe } from '../../runtime/breathe';
import type { Limits } from '../../runtime/settings';

/** A change between two trees, measured without listing its paths: a few trees can name billions. */
interface Measure {
  files: number;
  depth: number;
  /** The new symlink that climbs furthest above these trees. */
  link?: { climb: number; path: ByteString };
  /** The longest new path. */
  longest?: ByteString;
  /** A new entry that Linux cannot hold, wherever it lies. */
  unfit?: { path: ByteString; what: 'name' | 'target' };
}

const OBJECTS_PER_LOOK_UP = 1000;

class TooDeep extends Error {}
class TooMany extends Error {}

/** Walks what changed between trees, each pair once, and checks that what the new side needs is stored. */
class Survey {
  private readonly needed = new Map<Oid, ObjectType>();
  private readonly measured = new Map<string, Measure>();

  constructor(
    private readonly store: ObjectStore,
    private readonly readLink: (id: Oid) => Promise<ByteString | undefined>,
  ) {}

  /** Objects are looked up a batch at a time, so the last ones wait for `requireStored`. */
  async need(id: Oid, type: ObjectType): Promise<void> {
    // One id cannot be of two types, and the map holds only one.
    if ((this.needed.get(id) ?? type) !== type || this.needed.size >= OBJECTS_PER_LOOK_UP) await this.requireStored();
    this.needed.set(id, type);
  }

  async requireStored(): Promise<void> {
    const batch = [...this.needed];
    this.needed.clear();
    const found = await this.store.info(batch.map(([id]) => id));
    const missing = batch.find(([, type], index) => found[index]?.type !== type);
    if (missing) throw new MissingObjectError(...missing);
  }

  /** `room` is the nesting that is left, and `budget` the files. It stops as soon as either is spent. */
  async measure(before: Oid, after: Oid, room: number, budget: number): Promise<Measure> {
    const key = before + after;
    const measure = this.measured.get(key) ?? (await this.walk(before, after, room, budget));
    this.measured.set(key, measure);
    if (measure.depth > room) throw new TooDeep();
    if (measure.files > budget) throw new TooMany();
    return measure;
  }

  private async walk(before: Oid, after: Oid, room: number, budget: number): Promise<Measure> {
    const total: Measure = { files: 0, depth: 0 };
    const noteLink = (climb: number, path: ByteString): void => {
      if (climb > (total.link?.climb ?? 0)) total.link = { climb, path };
    };
    if (after !== EMPTY_TREE) await this.need(after, 'tree');
    // Directories are entered last, so that only one pair of trees is in memory at a time.
    const directories: [name: ByteString, old: Oid, fresh: Oid][] = [];
    for await (const change of eachChange(this.store, before, after)) {
      await breathe();
      const { name, after: entry } = change;
      const isFile = (side?: TreeEntry): boolean => side !== undefined && kindOf(side) !== 'tree';
      const [old, fresh] = [treeIdOf(change.before), treeIdOf(entry)];
      // An empty directory counts as a file, or billions of those would count as nothing.
      if (isFile(change.before) || isFile(entry) || old === fresh) total.files++;
      if (entry && ['file', 'symlink'].includes(kindOf(entry))) await this.need(entry.id, 'blob');
      if (entry && !change.before) noteNew(total, name, name.length > LONGEST_NAME_BYTES ? 'name' : undefined);
      if (entry && kindOf(entry) === 'symlink') {
        const target = await this.readLink(entry.id);
        noteLink(climbOf(target ?? '/'), name);
        if (!target) noteNew(total, name, 'target');
      }
      if (old !== fresh) directories.push([name, old, fresh]);
      // Each directory will count for a file at least.
      if (total.files + directories.length > budget) throw new TooMany();
    }
    for (const [index, [name, old, fresh]] of directories.entries()) {
      await breathe();
      const left = budget - total.files - (directories.length - index - 1);
      // Removing what is too deep is always allowed, as when the limit was lowered.
      if (room <= 0 && fresh !== EMPTY_TREE) throw new TooDeep();
      const below = await this.measure(old, fresh, fresh === EMPTY_TREE ? Infinity : room - 1, left);
      total.files += below.files;
      if (fresh !== EMPTY_TREE) total.depth = Math.max(total.depth, below.depth + 1);
      if (below.link) noteLink(below.link.climb - 1, `${name}/${below.link.path}`);
      if (below.longest) noteNew(total, `${name}/${below.longest}`);
      if (below.unfit) noteNew(total, `${name}/${below.unfit.path}`, below.unfit.what);
    }
    return total;
  }
}

function noteNew(total: Measure, path: ByteString, fault?: 'name' | 'target'): void {
  if (fault) total.unfit ??= { path, what: fault };
  // One path that is too long is enough, and keeping it short bounds what each tree's measure holds.
  if (path.length > (total.longest?.length ?? 0)) total.longest = path.slice(0, LONGEST_PATH_BYTES + 1);
}

/** One name that Linux cannot hold would stop every checkout of the directories above it. */
function refuseUnfit({ path, before }: TreeChange, { longest, unfit }: Measure): Refusal | undefined {
  if (longest === undefined) return undefined;
  const names = namesOf(path);
  const fromRoot = (inside: ByteString): ByteString => [...names, inside].join('/');
  if (unfit) return nameTooLong(`/${fromRoot(unfit.path)}`, unfit.what);
  const isNewAndLong = before === EMPTY_TREE && names.some((name) => name.length > LONGEST_NAME_BYTES);
  if (isNewAndLong) return nameTooLong(toBytes(path), 'name');
  return fromRoot(longest).length > LONGEST_PATH_BYTES ? nameTooLong(`/${fromRoot(longest)}`, 'path') : undefined;
}

export interface TreeChange {
  path: RepoPath;
  /** The tree that the directory has, and the one that it is to have. */
  before: Oid;
  after: Oid;
  /** The commits that come with it. Whatever else they descend from must be known to be whole. */
  commits?: StoredCommit[];
  /** Imported history keeps whatever symlinks it has. */
  anySymlink?: boolean;
}

/** Checks that a change is within the limits and Linux's, that its symlinks stay inside, and that it is all stored. */
export async function surveyChange(store: ObjectStore, change: TreeChange): Promise<Refusal | undefined> {
  const { limits } = store.settings;
  const depth = namesOf(change.path).length;
  const survey = new Survey(store, (id) => readLink(store, id));
  try {
    const measure = await survey.measure(change.before, change.after, limits.nesting - depth, limits.changedFiles);
    const { link } = measure;
    if (link && link.climb > depth && !change.anySymlink) return symlinkEscapes(change.path, link.path);
    const unfit = refuseUnfit(change, measure);
    if (unfit) return unfit;
    for (const { id, tree, parents } of change.commits ?? []) {
      await survey.need(id, 'commit');
      const base = parents[0] === undefined ? EMPTY_TREE : (await readBrief(store, parents[0])).tree;
      await survey.measure(base, tree, limits.nesting - depth, limits.changedFiles);
    }
    await survey.requireStored();
    return undefined;
  } catch (error) {
    if (error instanceof TooDeep) return nestedTooDeep(limits.nesting);
    if (error instanceof TooMany) return tooManyFiles(limits);
    if (error instanceof MissingObjectError) return missingObject(error.message);
    throw error;
  }
}

/** Undefined if no system could follow a target of that length. */
async function readLink(store: ObjectStore, id: Oid): Promise<ByteString | undefined> {
  const [info] = await store.info([id]);
  if (info && info.size > LONGEST_PATH_BYTES) return undefined;
  return (await readBody(store, id, 'blob')).toString('latin1');
}

export function missingObject(cause: string): Refusal {
  return refusal(
    'MISSING_OBJECTS',
    `The pushed history is not whole: ${cause}.`,
    'If your clone is shallow, complete it and push again: git fetch --unshallow',
  );
}

export function tooManyFiles({ changedFiles }: Limits): Refusal {
  return overLimit('TOO_MANY_FILES', 'The change has too many files', 'changedFiles', changedFiles, 'Split it up.');
}

function symlinkEscapes(path: RepoPath, link: ByteString): Refusal {
  return refusal(
    'SYMLINK_ESCAPES',
    `The symlink ${path === ROOT ? '' : path}/${printable(link)} is absolute, or could lead out of the monorepo.`,
    'Give it a relative target that stays inside and has any ".." at its start, then: git commit -a --amend',
  );
}

/** Has git walk all that the tips reach, short of commits that are known to be whole. */
export async function checkConnected(
  store: ObjectStore,
  tips: Oid[],
  whole: Oid[],
  signal: AbortSignal,
): Promise<Refusal | undefined> {
  const revisions = [...tips, ...whole.map((id) => `^${id}`)].join('\n');
  const { exitCode, stderr } = await store.tryGit(
    ['rev-list', '--objects', '--quiet', '--stdin'],
    { signal },
    revisions,
  );
  if (exitCode < 0) throw new Error(`git rev-list was stopped: ${stderr}`);
  return exitCode === 0 ? undefined : missingObject(oneLine(stderr));
}
