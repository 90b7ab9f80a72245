import { ancestorsOf, isBelow, ROOT, type RepoPath } from '../../core/paths';
import type { Db } from '../../db/sql';
import { findTombstones, findViewsAround, type Tip, type Tombstone, type ViewMove } from '../../db/views';

/** The views that a round can touch, as they stand after its rows so far. Nothing is written until the round ends. */
export class Ledger {
  readonly moves: ViewMove[] = [];
  /** For each move, the tombstone that its path had before. */
  private readonly buried: (Tombstone | undefined)[] = [];

  private constructor(
    private readonly views: Map<RepoPath, Tip>,
    private readonly tombstones: Map<RepoPath, Tombstone>,
  ) {}

  /** Reads the views at, above and below these paths, and their own tombstones. The caller holds the write lock. */
  static async load(db: Db, paths: RepoPath[]): Promise<Ledger> {
    const distinct = [...new Set(paths)];
    const around = [...new Set([ROOT, ...distinct, ...distinct.flatMap(ancestorsOf)])];
    const [views, tombstones] = await Promise.all([
      findViewsAround(db, around, distinct),
      findTombstones(db, distinct),
    ]);
    return new Ledger(
      new Map(views.map(({ path, commit, tree }) => [path, { commit, tree }])),
      new Map(tombstones.map((tombstone) => [tombstone.path, tombstone])),
    );
  }

  /** One that has only a root and a directory's tip, neither of them main's. */
  static apart(root: Tip, path: RepoPath, tip: Tip): Ledger {
    return new Ledger(
      new Map([
        [ROOT, root],
        [path, tip],
      ]),
      new Map(),
    );
  }

  get root(): Tip {
    const root = this.views.get(ROOT);
    if (!root) throw new Error('the root view is missing');
    return root;
  }

  view(path: RepoPath): Tip | undefined {
    return this.views.get(path);
  }

  tombstone(path: RepoPath): Tombstone | undefined {
    return this.tombstones.get(path);
  }

  viewsBelow(parent: RepoPath): RepoPath[] {
    return [...this.views.keys()].filter((path) => isBelow(parent, path));
  }

  move(move: Omit<ViewMove, 'from'>): void {
    const { path, to, reason } = move;
    const from = this.views.get(path);
    this.moves.push({ ...move, from });
    this.buried.push(this.tombstones.get(path));
    if (to) {
      this.views.set(path, to);
      this.tombstones.delete(path);
    } else if (from) {
      this.views.delete(path);
      if (reason !== 'moved-away') this.tombstones.set(path, { ...from, path, reason: reason as Tombstone['reason'] });
    }
  }

  /** Takes back all but the first `count` moves. */
  rewind(count: number): void {
    for (const { path, from } of this.moves.splice(count).reverse()) {
      const tombstone = this.buried.pop();
      if (from) this.views.set(path, from);
      else this.views.delete(path);
      if (tombstone) this.tombstones.set(path, tombstone);
      else this.tombstones.delete(path);
    }
  }
}
