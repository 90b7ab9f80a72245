import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, overlaps, ROOT } from '../../core/paths';
import type { MergeChange } from '../../core/queue';
import { isRefusal } from '../../core/refusal';
import { toBytes, type ByteString } from '../../core/text';
import type { Check } from '../../core/trains/checks';
import type { LineRules } from '../../core/trains/line';
import type { Prediction, Question } from '../../core/trains/planner';
import { readProposal, type Proposal } from '../../db/proposals/proposals';
import type { RiderRow } from '../../db/trains/riders';
import { findOutcomes, type Outcome } from '../../db/trains/runs';
import { readCommit } from '../../git/commit';
import { attributesAbove, digestOfAttributes, type AttributesFile } from '../../git/merge-attributes';
import { mergeTrees } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import { entriesOf, readTree } from '../../git/tree';
import { graft, subtreeAt } from '../../git/tree-paths';
import { rootOfBranch } from '../branches/protected';
import type { Monorepo } from '../monorepo';
import { resultsOf, subjectIn } from '../policy/checks';
import { planChange, resolve, storeChecked } from '../proposals/preview';
import { surveyChange } from '../push/survey';

/** A rider with its checks as they are defined now. Its `id` is its proposal's. */
export interface Passenger extends Omit<RiderRow, 'checks'> {
  id: number;
  checks: (Check & LineRules)[];
}

/** Riders by where they are going, each list in the order given: main first, then each protected branch. */
export function byBranch(riders: Passenger[]): Passenger[][] {
  const ids = new Set([undefined, ...riders.map(({ branch }) => branch?.id)]);
  return [...ids].map((id) => riders.filter(({ branch }) => branch?.id === id));
}

interface Traced {
  proposal: Proposal;
  /** Undefined if its commits cannot be traced to main any more. */
  change?: MergeChange;
}

type FullMerge = { tree: Oid; drafts: Drafts } | { conflicts: ByteString[] };
type Merged = { root: Oid; resolved?: MergeChange['resolved'] } | { conflicts: ByteString[] };

const UNMERGEABLE = { conflicts: [] };

/** Makes the trees that one plan needs. It takes over the slow work that the predictor before it did. */
export class Predictor {
  /** Every object that a prediction has made. None is stored unless a run or a landing needs it. */
  readonly drafts: Drafts;
  private readonly traced = new Map<string, Traced>();
  private readonly merges = new Map<string, FullMerge>();
  private readonly outcomes = new Map<Oid, Outcome[]>();
  private readonly earlier: { traced: Map<string, Traced>; merges: Map<string, FullMerge> };

  constructor(
    private readonly repo: Monorepo,
    private readonly main: Oid,
    private readonly signal: AbortSignal,
    earlier?: Predictor,
  ) {
    this.drafts = new Drafts(repo.store);
    this.earlier = { traced: earlier?.traced ?? this.traced, merges: earlier?.merges ?? this.merges };
  }

  /** The root that a rider's train starts from. */
  async startOf({ branch }: Passenger): Promise<Oid> {
    return branch ? rootOfBranch(this.drafts, branch) : this.main;
  }

  /** Reads the runs of these subjects in one query, unless they have been read. */
  async readRuns(subjects: Oid[]): Promise<void> {
    const unread = subjects.filter((subject) => !this.outcomes.has(subject));
    const found = unread.length > 0 ? await findOutcomes(this.repo.db, unread) : [];
    for (const subject of unread) this.outcomes.set(subject, []);
    for (const outcome of found) this.outcomes.get(outcome.subject)?.push(outcome);
  }

  async predict({ root, rider, ahead }: Question<Passenger>): Promise<Prediction> {
    const merged = await this.merge(root, rider, ahead);
    if ('conflicts' in merged) return { conflictsWith: await this.findRival(rider, ahead, merged.conflicts) };
    const steps = [];
    for (const check of rider.checks) {
      const [before, subject] = [
        await subjectIn(this.drafts, root, check),
        await subjectIn(this.drafts, merged.root, check),
      ];
      await this.readRuns([subject]);
      const results = await resultsOf(this.repo.db, { check, before, subject }, rider, this.outcomes.get(subject));
      steps.push({ before, subject, results });
    }
    return { root: merged.root, steps };
  }

  /** With `afresh`, it reads the proposal and traces its commits again, as a row needs. */
  async trace({ operationId, id, since, branch }: Passenger, afresh = false): Promise<Traced> {
    const tip = branch?.commit ?? this.main;
    const keys = [operationId, operationId + tip];
    let traced = afresh
      ? undefined
      : keys.flatMap((key) => this.traced.get(key) ?? this.earlier.traced.get(key) ?? [])[0];
    if (!traced) {
      const proposal = await readProposal(this.repo.db, id);
      const change = await planChange(this.repo, proposal, since);
      traced = { proposal, change: isRefusal(change) ? undefined : change };
    }
    // One commit keeps its base. Of several, some may land inside another proposal whenever main moves.
    const { commits = [], base } = traced.change?.lineage ?? {};
    this.traced.set(operationId + (commits.length === 1 && base ? '' : tip), traced);
    return traced;
  }

  /** The root with a rider's change merged in, as a round would make it once those ahead have landed. */
  async merge(root: Oid, rider: Passenger, ahead: Passenger[]): Promise<Merged> {
    const { drafts } = this;
    const { proposal, change } = await this.trace(rider);
    if (!change) return UNMERGEABLE;
    const { base, isPresent } = await this.baseOf(proposal, change, ahead);
    if (isPresent) return { root };

    const names = namesOf(proposal.path);
    const [ours, theirs] = [await subtreeAt(drafts, root, names), (await readCommit(drafts, change.head)).tree];
    let tree: Oid | undefined = ours === EMPTY_TREE ? theirs : undefined;
    let resolved: MergeChange['resolved'];
    if (base) tree = await mergeTrees(drafts, { base: (await readCommit(drafts, base)).tree, ours, theirs });
    if (base && !tree) {
      const above = await attributesAbove(drafts, root, names);
      const full = await this.fullMerge(proposal, { ...change, lineage: { ...change.lineage, base } }, ours, above);
      if ('conflicts' in full) return full;
      [tree, resolved] = [full.tree, { base, onto: ours, tree: full.tree, attributes: digestOfAttributes(above) }];
    }
    const merged = tree && (await graft(drafts, root, names, tree));
    return merged ? { root: merged, resolved } : UNMERGEABLE;
  }

  /** The objects of these trees that are only drafts. */
  async draftsIn(trees: Oid[]): Promise<Drafts> {
    const needed = new Drafts(this.repo.store);
    for (let id = trees.at(-1), left = trees.slice(0, -1); id; id = left.pop()) {
      const object = this.drafts.objects.get(id);
      if (!object || needed.objects.has(id)) continue;
      needed.objects.set(id, object);
      if (object.type !== 'tree') continue;
      for (const entry of entriesOf(await readTree(this.drafts, id))) left.push(entry.id);
    }
    return needed;
  }

  /** A rider that holds the head of one ahead, as the top of a stack does, is merged from that head. */
  private async baseOf(
    { path }: Proposal,
    { head, lineage: { base, commits } }: MergeChange,
    ahead: Passenger[],
  ): Promise<{ base?: Oid; isPresent: boolean }> {
    const heads = new Set<Oid>();
    for (const other of commits.length > 1 ? ahead : []) {
      const { proposal } = await this.trace(other);
      if (proposal.path === path) heads.add(proposal.head);
    }
    const last = commits.findLast((commit) => heads.has(commit));
    return { base: last ?? base, isPresent: commits.length === 0 || last === head };
  }

  private async fullMerge(
    { path }: Proposal,
    change: MergeChange,
    onto: Oid,
    above: AttributesFile[],
  ): Promise<FullMerge> {
    const key = [path, change.head, change.lineage.base, onto, digestOfAttributes(above)].join(' ');
    const merged =
      this.merges.get(key) ?? this.earlier.merges.get(key) ?? (await this.askGit(path, change, onto, above));
    this.merges.set(key, merged);
    if ('drafts' in merged) this.drafts.adopt(merged.drafts);
    return merged;
  }

  private async askGit(
    path: Proposal['path'],
    change: MergeChange,
    onto: Oid,
    above: AttributesFile[],
  ): Promise<FullMerge> {
    const { repo } = this;
    await repo.store.write(await this.draftsIn([onto]));
    const resolution = await resolve(repo, path, change, onto, this.signal, above);
    if (isRefusal(resolution)) return UNMERGEABLE;
    if ('conflicts' in resolution) return resolution;
    const { drafts } = resolution;
    const tree = resolution.change.resolved?.tree;
    if (!tree) return UNMERGEABLE;
    const refused = await storeChecked(repo, drafts, () =>
      surveyChange(repo.store, { path, before: onto, after: tree }),
    );
    return refused ? UNMERGEABLE : { tree, drafts };
  }

  /** The rider ahead that this one conflicts with, or null if it conflicts with main. */
  private async findRival(rider: Passenger, ahead: Passenger[], conflicts: ByteString[]): Promise<number | null> {
    const start = await this.startOf(rider);
    if (ahead.length === 0 || 'conflicts' in (await this.merge(start, rider, []))) return null;
    const { path } = (await this.trace(rider)).proposal;
    const files = new Set(conflicts.map((file) => `${path === ROOT ? '' : toBytes(path)}/${file}`));
    const others = await Promise.all(ahead.map(async (other) => ({ other, ...(await this.trace(other)).proposal })));
    const suspects = others.filter((other) => other.files.some((file) => files.has(file)));
    for (const { other } of suspects.slice(0, -1)) {
      const alone = await this.merge(start, other, []);
      if ('root' in alone && 'conflicts' in (await this.merge(alone.root, rider, [other]))) return other.id;
    }
    const rival = suspects.at(-1) ?? others.findLast((other) => overlaps(path, other.path));
    return rival?.id ?? null;
  }
}
