// A clone of a directory cannot see what lies above it, so the server looks at a change as a clone of / would.
import {
  caseKeyOf,
  FILES_SHOWN,
  lfsRequired,
  warningsOf,
  type Finding,
  type Findings,
} from '../../core/files/findings';
import { Budget, BudgetSpent } from '../../core/files/patterns';
import { isAlwaysText } from '../../core/files/rule-files';
import { LONGEST_POINTER_BYTES, parsePointer } from '../../core/lfs';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import type { Db } from '../../db/sql';
import { readRoot } from '../../db/views';
import { readBody } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import {
  diffInBatches,
  findEntry,
  kindOf,
  namesIn,
  readTree,
  treeIdOf,
  type EntryChange,
  type Tree,
} from '../../git/tree';
import { breathe } from '../../runtime/breathe';
import type { Monorepo } from '../monorepo';
import { warnOfHandMoves } from './hand-moves';
import { RuleReader, RulesInForce } from './rules-in-force';
import type { TreeChange } from './survey';

/** A few seconds of work. The checks guard against mistakes, so past this the rest of a change goes unchecked. */
const MOST_STEPS = 100_000_000;
/** How many of a directory's new names are compared with its others. It bounds the memory of that. */
const MOST_NEW_NAMES = 50_000;
const STEPS_FOR_A_DIRECTORY = 1000;
const STEPS_FOR_AN_ENTRY = 50;
const STEPS_TO_READ_A_BLOB = 5000;
/** A longer text file is not searched for CRLF. */
const LONGEST_TEXT_BYTES = 1024 * 1024;

/** The rules of one directory, as three clones would have them. */
interface Sight {
  /** A clone of /. */
  whole: RulesInForce;
  /** The pusher's. */
  own: RulesInForce;
  /** A clone of / in which the pushed directory had no rule files. */
  above: RulesInForce;
}

type Kind = Exclude<keyof Findings, 'isPartial'>;

/** Refuses a file that LFS rules above the clone cover, and otherwise gives warnings. The change must be surveyed. */
export async function inspectChange(
  repo: { db: Db; store: ObjectStore },
  change: TreeChange,
): Promise<string[] | Refusal> {
  const [root, moves] = await Promise.all([readRoot(repo.db), warnOfHandMoves(repo.db, repo.store, change)]);
  const found = await findTrouble(repo.store, root.tree, change);
  if (found.rawAbove.length > 0) return lfsRequired(change.path, found.rawAbove);
  return [...warningsOf(change.path, found), ...moves];
}

/** For history from elsewhere, which its pusher cannot amend: it only warns. */
export async function inspectHistory(repo: Monorepo, change: TreeChange): Promise<string[]> {
  return warningsOf(change.path, await findTrouble(repo.store, (await readRoot(repo.db)).tree, change));
}

async function findTrouble(store: ObjectStore, root: Oid, { path, before, after }: TreeChange): Promise<Findings> {
  const inspection = new Inspection(store, path);
  try {
    await inspection.walk(before, after, await inspection.descend(root), '');
  } catch (error) {
    if (!(error instanceof BudgetSpent)) throw error;
    inspection.found.isPartial = true;
  }
  return inspection.found;
}

/** Walks what changed. A pair of trees that comes up again under the same rules is skipped. */
class Inspection {
  readonly found: Findings = {
    rawAbove: [],
    raw: [],
    crlf: [],
    ignored: [],
    caseTwins: [],
    submodules: [],
    isPartial: false,
  };
  private readonly budget = new Budget(MOST_STEPS);
  private readonly walked = new Set<string>();
  private readonly judged = new Set<string>();

  constructor(
    private readonly store: ObjectStore,
    private readonly path: RepoPath,
  ) {}

  /** Gathers the rules from the root down to the pushed directory. */
  async descend(root: Oid): Promise<Sight> {
    const own = RulesInForce.atTop(new RuleReader(this.store, this.budget));
    let [above, id] = [own, root];
    for (const name of namesOf(this.path)) {
      const tree = await readTree(this.store, id);
      const entry = findEntry(tree, name);
      if (!entry) this.findCaseTwins(tree, [name], '');
      above = (await above.withFilesOf(tree)).enter(name);
      id = treeIdOf(entry);
    }
    return { whole: above, own, above };
  }

  async walk(before: Oid, after: Oid, outer: Sight, prefix: ByteString): Promise<void> {
    if (after === before || after === EMPTY_TREE) return;
    const key = [before, after, outer.whole.key, outer.own.key].join();
    if (this.walked.has(key)) return;
    this.walked.add(key);
    const [old, tree] = await Promise.all([readTree(this.store, before), readTree(this.store, after)]);
    await this.spend(STEPS_FOR_A_DIRECTORY + old.length + tree.length);
    const sight = { ...outer, whole: await outer.whole.withFilesOf(tree), own: await outer.own.withFilesOf(tree) };
    const added: ByteString[] = [];
    for await (const changes of diffInBatches(old, tree)) {
      const names = changes.filter(({ before }) => !before).map(({ name }) => name);
      if (added.length < MOST_NEW_NAMES) added.push(...names);
      else this.found.isPartial ||= names.length > 0;
      await this.judgeChanges(changes, sight, prefix);
    }
    this.findCaseTwins(tree, added, prefix);
  }

  private async judgeChanges(changes: EntryChange[], sight: Sight, prefix: ByteString): Promise<void> {
    for (const { name, before: was, after: entry } of changes) {
      if (!entry) continue;
      await this.spend(STEPS_FOR_AN_ENTRY);
      const [path, kind] = [prefix + name, kindOf(entry)];
      if (kind === 'tree') {
        const inside = { whole: sight.whole.enter(name), own: sight.own.enter(name), above: sight.above.enter(name) };
        await this.walk(treeIdOf(was), entry.id, inside, `${path}/`);
        continue;
      }
      const isNew = !was || kindOf(was) === 'tree';
      if (kind === 'submodule' && this.path !== ROOT && (!was || kindOf(was) !== kind))
        this.note('submodules', { path });
      // A file that the pusher's own rules ignore was added on purpose.
      const cause = isNew && !sight.above.isEmpty ? sight.whole.ignoredBy(name) : undefined;
      if (cause !== undefined && sight.own.ignoredBy(name) === undefined) this.note('ignored', { path, cause });
      if (kind === 'file' && entry.id !== was?.id) await this.judgeContent(sight, name, entry.id, path);
    }
  }

  /** Notes the added names that differ only in case from another of the directory's. */
  private findCaseTwins(tree: Tree, added: ByteString[], prefix: ByteString): void {
    if (added.length === 0) return;
    const lastAdded = new Map(added.map((name) => [caseKeyOf(name), name]));
    for (const other of namesIn(tree)) {
      const key = caseKeyOf(other);
      const name = lastAdded.get(key);
      if (name === undefined || name === other) continue;
      this.note('caseTwins', { path: prefix + name, cause: other });
      lastAdded.delete(key);
    }
  }

  private async judgeContent({ whole, own, above }: Sight, name: ByteString, id: Oid, path: ByteString): Promise<void> {
    const attributes = whole.attributesOf(name);
    if (attributes.get('filter')?.value === 'lfs') {
      const unseen = above.attributesOf(name).get('filter');
      const [kind, rule] =
        unseen?.value === 'lfs' ? ['rawAbove' as const, unseen] : ['raw' as const, attributes.get('filter')];
      const isRaw = (content?: ByteString): boolean =>
        content === undefined || (content !== '' && !parsePointer(content));
      await this.noteIf(kind, { path, cause: rule?.pattern }, id, LONGEST_POINTER_BYTES, isRaw);
    } else if (isAlwaysText(attributes) && !isAlwaysText(own.attributesOf(name))) {
      const cause = (attributes.get('text') ?? attributes.get('eol'))?.pattern;
      await this.noteIf('crlf', { path, cause }, id, LONGEST_TEXT_BYTES, (content) =>
        Boolean(content?.includes('\r\n')),
      );
    }
  }

  /** `isWrong` is given the blob's content, or undefined if that has over `mostBytes`. */
  private async noteIf(
    kind: Kind,
    finding: Finding,
    id: Oid,
    mostBytes: number,
    isWrong: (content?: ByteString) => boolean,
  ): Promise<void> {
    if (this.found[kind].length > FILES_SHOWN || this.judged.has(kind + id)) return;
    const size = (await this.store.info([id]))[0]?.size ?? 0;
    await this.spend(STEPS_TO_READ_A_BLOB + Math.min(size, mostBytes) / 10);
    const content = size > mostBytes ? undefined : (await readBody(this.store, id, 'blob')).toString('latin1');
    if (isWrong(content)) this.note(kind, finding);
    else this.judged.add(kind + id);
  }

  /** Keeps one more than is shown, to know that there are more. */
  private note(kind: Kind, finding: Finding): void {
    if (this.found[kind].length <= FILES_SHOWN) this.found[kind].push(finding);
  }

  private async spend(steps: number): Promise<void> {
    this.budget.spend(steps);
    await breathe();
  }
}
