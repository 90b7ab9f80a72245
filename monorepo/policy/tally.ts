import { LRUCache } from 'lru-cache';
import type { Oid } from '../../core/oid';
import { covers, isBelow, namesOf, type RepoPath } from '../../core/paths';
import type { Position } from '../../core/policy/automaton';
import { NO_FILES, PathRules, together, type ChangedFiles } from '../../core/policy/changed-files';
import type { Policy } from '../../core/policy/document';
import type { ByteString } from '../../core/text';
import type { Budget } from '../../git/budget';
import { treeIdOf } from '../../git/tree';
import { changesAt, changesFile, diffFromAll, type Difference } from '../../git/tree-paths';
import { breathe } from '../../runtime/breathe';

const MOST_REMEMBERED_TREES = 20_000;
/** A name is matched in pieces, with room for other requests between them. */
const PIECE_BYTES = 32;

/**
 * Sums up, for each policy, the files that changed in one directory. It lists no paths: trees that were met before at
 * the same position in the globs are not entered again, so the cost follows the trees and not the files that they name.
 */
export class Tally {
  private readonly rules = new Map<Policy, PathRules>();
  private readonly below: Map<RepoPath, Policy>;
  private readonly remembered = new LRUCache<string, ChangedFiles>({
    maxSize: MOST_REMEMBERED_TREES,
    sizeCalculation: ({ protectedBy, denied = '' }) => 1 + ((protectedBy.length + denied.length) >> 6),
  });

  constructor(
    private readonly budget: Budget,
    private readonly policies: Policy[],
    private readonly directory: RepoPath,
  ) {
    this.below = new Map(policies.filter(({ path }) => isBelow(directory, path)).map((one) => [one.path, one]));
  }

  /** The files of the directory's tree `after` that differ from each tree of `before`. Leaves out policies with none. */
  async of(before: Oid[], after: Oid): Promise<[Policy, ChangedFiles][]> {
    this.budget.spend(this.policies.length);
    const found: [Policy, ChangedFiles][] = [];
    for (const policy of this.policies.filter(({ path }) => covers(path, this.directory))) {
      const prefix = [...namesOf(this.directory, policy.path), ''].join('/');
      const position = await this.read(policy, this.rulesOf(policy).start, prefix);
      found.push([policy, within(prefix, await this.trees(policy, position, before, after))]);
    }
    const changes = await changesAt(this.budget, this.directory, before, after, [...this.below.keys()]);
    for (const [path, policy] of this.below) {
      const change = changes.get(path);
      if (!change) continue;
      const rules = this.rulesOf(policy);
      // A file in the directory's own place counts, or a symlink there could stand in for all that it should hold.
      const own = changesFile(change) ? rules.file('') : NO_FILES;
      const inside = await this.trees(policy, rules.start, change.before.map(treeIdOf), treeIdOf(change.after));
      found.push([policy, together(own, inside)]);
    }
    return found.filter(([, { count }]) => count > 0);
  }

  /** The paths in the answer are relative to these trees. */
  private async trees(policy: Policy, position: Position, before: Oid[], after: Oid): Promise<ChangedFiles> {
    if (before.includes(after)) return NO_FILES;
    const key = `${before.join()} ${after} ${position.id} ${policy.path}`;
    let files = this.remembered.get(key);
    if (files) return files;
    files = NO_FILES;
    for (const change of await diffFromAll(this.budget, before, after, this.budget.everyEntry)) {
      const more = await this.entry(policy, position, change);
      this.budget.spend(more.protectedBy.length && files.protectedBy.length + more.protectedBy.length);
      files = together(files, more);
    }
    this.remembered.set(key, files);
    return files;
  }

  private async entry(policy: Policy, from: Position, change: Difference): Promise<ChangedFiles> {
    const rules = this.rulesOf(policy);
    const position = await this.read(policy, from, change.name);
    const own = changesFile(change) ? rules.file(change.name, position) : NO_FILES;
    const [before, after] = [change.before.map(treeIdOf), treeIdOf(change.after)];
    if (before.includes(after)) return own;
    const inside = await this.trees(policy, rules.read(position, '/'), before, after);
    return together(own, within(`${change.name}/`, inside));
  }

  private async read(policy: Policy, from: Position, text: ByteString): Promise<Position> {
    let position = from;
    for (let start = 0; start < text.length; start += PIECE_BYTES) {
      await breathe();
      this.budget.spend(1);
      position = this.rulesOf(policy).read(position, text.slice(start, start + PIECE_BYTES));
    }
    return position;
  }

  private rulesOf(policy: Policy): PathRules {
    const rules = this.rules.get(policy) ?? new PathRules(policy.document, (points) => this.budget.spend(points / 4));
    this.rules.set(policy, rules);
    return rules;
  }
}

function within(prefix: ByteString, files: ChangedFiles): ChangedFiles {
  return files.denied === undefined ? files : { ...files, denied: prefix + files.denied };
}
