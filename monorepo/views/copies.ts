// A view above an import shows the imported commits as copies, whose trees have the files where that view has them.
// A copy depends on nothing but its original and its parents' copies, so making it again gives the same id.
import type { StoredCommit } from '../../core/commit';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { ByteString } from '../../core/text';
import { encodeCommit } from '../../git/commit';
import { streamCommits } from '../../git/commit-stream';
import { Drafts } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { encodeTree, TREE_MODE } from '../../git/tree';
import { addTree } from '../../git/tree-paths';
import { breathe } from '../../runtime/breathe';

/** Their ids are held in memory. A longer history shows above as one commit. */
export const MOST_COPIED_COMMITS = 500_000;
/** These bound the memory that copying takes, however large the commits are, and the pause in which a batch is packed. */
const MOST_DRAFTS = 8000;
export const MOST_DRAFT_BYTES = 4 * 1024 * 1024;

/** Gives a commit's tree as each of some views has it. */
export type Reshape = (drafts: Drafts, tree: Oid) => Oid[] | Promise<Oid[]>;

/** For the directory at `names`: its tree as each directory above has it, the root first. */
export function fromAbove(names: ByteString[]): Reshape {
  return (drafts, tree) => {
    const trees = [tree];
    for (const name of names.toReversed()) {
      const [id = tree] = trees;
      trees.unshift(id === EMPTY_TREE ? id : addTree(drafts, encodeTree([{ mode: TREE_MODE, name, id }])));
    }
    return trees.slice(0, -1);
  };
}

/** These commits and their ancestors, parents first, less those of a `^commit`. Undefined if they are too many. */
export async function listHistory(
  store: ObjectStore,
  revisions: string[],
  signal?: AbortSignal,
): Promise<Oid[] | undefined> {
  const args = ['rev-list', '--topo-order', `--max-count=${MOST_COPIED_COMMITS + 1}`, '--stdin'];
  const ids = (await store.git(args, { signal }, revisions.join('\n'))).toString().split('\n').filter(Boolean);
  return ids.length > MOST_COPIED_COMMITS ? undefined : ids.reverse();
}

export class Copier {
  /** Each commit's copies, in the order of the trees that `reshape` gives. */
  readonly copies = new Map<Oid, Oid[]>();

  constructor(private readonly reshape: Reshape) {}

  /** A parent that has no copy is left out. Gives how many bytes it has added. */
  async add(drafts: Drafts, commit: StoredCommit): Promise<number> {
    const bodies = (await this.reshape(drafts, commit.tree)).map((tree, index) => {
      const parents = new Set(commit.parents.flatMap((parent) => this.copies.get(parent)?.[index] ?? []));
      return encodeCommit({ ...commit, tree, parents: [...parents] });
    });
    this.copies.set(
      commit.id,
      bodies.map((body) => drafts.add('commit', body)),
    );
    return bodies.reduce((bytes, { length }) => bytes + length, 0);
  }

  /** Copies these commits, parents first. It hands the objects to `keep` in batches, and makes the next one meanwhile. */
  async addAll(store: ObjectStore, ids: Oid[], keep: (drafts: Drafts) => Promise<void> | void): Promise<void> {
    const batches = this.batches(store, ids);
    try {
      for (let batch = await batches.next(); !batch.done;) {
        [, batch] = await Promise.all([keep(batch.value), batches.next()]);
      }
    } finally {
      // After a failure, this ends the git that reads the commits.
      await batches.return();
    }
  }

  private async *batches(store: ObjectStore, ids: Oid[]): AsyncGenerator<Drafts, void> {
    let [drafts, draftBytes] = [new Drafts(store), 0];
    for await (const commits of streamCommits(store, ids)) {
      for (const commit of commits) {
        draftBytes += await this.add(drafts, commit);
        if (drafts.objects.size < MOST_DRAFTS && draftBytes < MOST_DRAFT_BYTES) continue;
        yield drafts;
        [drafts, draftBytes] = [new Drafts(store), 0];
      }
      await breathe();
    }
    yield drafts;
  }
}
