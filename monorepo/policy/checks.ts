import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf } from '../../core/paths';
import type { Policy } from '../../core/policy/document';
import { checkFailed, latestWord, missingPass } from '../../core/policy/evaluate';
import { combine, type Ruling } from '../../core/policy/ruling';
import type { Candidate } from '../../core/proposals/rules';
import type { Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import { checksOf, endsOnPass, isPruned, type Check, type Result, type Step } from '../../core/trains/checks';
import { runFailed } from '../../core/trains/runs';
import { waitingForTrain } from '../../core/trains/standing';
import { findAttested } from '../../db/policy';
import type { Db } from '../../db/sql';
import { hasRiderAhead } from '../../db/trains/riders';
import { findOutcomes, type Outcome } from '../../db/trains/runs';
import type { Drafts } from '../../git/object';
import { findEntry, readTree, TREE_MODE, treeIdOf, withEntries, type TreeEntry } from '../../git/tree';
import { addTree, entryAt, subtreeAt } from '../../git/tree-paths';
import type { Landing } from '../queue/round';
import { branchOf } from './branches';

/** How a proposal comes to a round when the planner sends it, and so has put it in order already. */
export interface Ride {
  /** When it boarded. A run that was halted before then is nothing to it. */
  since: Date;
  /** The steps of its group so far. Its own are added. */
  steps: Step[];
  /** Inside a batch, the trains' checks are judged once, for the batch's last tree. */
  isInBatch: boolean;
  /** For all but the last of a batch: the proposal whose landing gives the tree that was tested. */
  testedWith?: number;
}

export interface CheckRuling extends Ruling {
  /** The trees that an issuer may be asked to attest, which no planner is going to serve. */
  outlines: Omit<Candidate, 'commit'>[];
  /** The runs whose passes let it land. */
  passes: number[];
  /** The checks that would run the change with a network. */
  networked: Check[];
}

export interface Known extends Result {
  /** For a failure. */
  refusal?: Refusal;
}

/** What a check is of, when the root has this tree. */
export function subjectIn(drafts: Drafts, rootTree: Oid, check: Check): Promise<Oid> {
  if (!isPruned(check)) return subtreeAt(drafts, rootTree, namesOf(check.policy.path));
  return prune(
    drafts,
    rootTree,
    check.footprint.map((path) => namesOf(path)),
  );
}

/** A tree with only these paths in it, each where it was. */
async function prune(drafts: Drafts, id: Oid, paths: ByteString[][]): Promise<Oid> {
  if (id === EMPTY_TREE || paths.some((names) => names.length === 0)) return id;
  const tree = await readTree(drafts, id);
  const kept = new Map<ByteString, TreeEntry | undefined>();
  for (const name of new Set(paths.map(([first = '']) => first))) {
    const entry = findEntry(tree, name);
    const below = paths.filter(([first]) => first === name).map((names) => names.slice(1));
    if (below.some((names) => names.length === 0)) {
      kept.set(name, entry);
      continue;
    }
    const subtree = await prune(drafts, treeIdOf(entry), below);
    if (subtree !== EMPTY_TREE) kept.set(name, { mode: TREE_MODE, name, id: subtree });
  }
  return addTree(drafts, withEntries('', kept));
}

/** What runs or issuers have said of a step's subject. `outcomes` are the subject's runs, if the caller has read them. */
export async function resultsOf(
  db: Db,
  { check, subject }: Step,
  asker: { proposalId?: number; since?: Date },
  outcomes?: Outcome[],
): Promise<Known[]> {
  const { policy, rule, run, footprint: reveals } = check;
  if (!run) {
    const word = latestWord(rule, subject, await findAttested(db, policy, { tree: subject, head: subject }));
    if (!word) return [];
    const refusal = word.passed ? undefined : { ...checkFailed(policy, word, asker.proposalId), reveals };
    return [{ state: word.passed ? 'passed' : 'failed', before: null, refusal }];
  }
  return (outcomes ?? (await findOutcomes(db, [subject]))).flatMap((outcome): Known[] => {
    const { id: runId, state, before, digest, ageSeconds, isHalted, finishedAt } = outcome;
    if (digest !== run.digest || (ageSeconds ?? 0) > (rule.maxAgeSeconds ?? Infinity)) return [];
    if (state !== 'failed' && state !== 'cancelled') return [{ state, before, runId }];
    const counts = state === 'failed' || (isHalted && Number(finishedAt) >= Number(asker.since ?? Infinity));
    const refusal = { ...runFailed(outcome, outcome.logTail, asker.proposalId), reveals };
    return counts ? [{ state: 'failed', before, runId, refusal }] : [];
  });
}

/** Judges a change by the checks that reach beyond their directory or have a train. `evaluate` judges the others. */
export async function judgeChecks(
  { drafts, ledger, tx, row }: Landing,
  policies: Policy[],
  { rootTree, proposalId, ride }: { rootTree: Oid; proposalId?: number; ride?: Ride },
): Promise<CheckRuling> {
  const steps: Step[] = [];
  for (const check of policies.flatMap(checksOf)) {
    const [before, subject] = [
      await subjectIn(drafts, ledger.root.tree, check),
      await subjectIn(drafts, rootTree, check),
    ];
    if (before !== subject && (await isInEither(drafts, [ledger.root.tree, rootTree], check)))
      steps.push({ check, before, subject });
  }
  const trains = steps.filter(({ check }) => check.hasTrain);
  ride?.steps.push(...trains);
  const ids = trains.map(({ check }) => check.id);
  const judged = steps.filter(({ check }) => !(check.hasTrain && ride?.isInBatch));
  const branch = branchOf(row.change);
  const [isBehind, ...found] = await Promise.all([
    !ride && ids.length > 0 && hasRiderAhead(tx, ids, proposalId, { path: row.path, branch }),
    ...judged.map(async (step) => {
      const known = await resultsOf(tx, step, { proposalId, since: ride?.since });
      return { ...step, result: known.find(({ before }) => before === null || before === step.before) };
    }),
  ]);

  // Behind other riders, this is not the tree that would land, so neither its pass nor its failure decides anything.
  const waits = isBehind || found.some(({ check, result }) => check.hasTrain && result?.state !== 'passed');
  const outlines: CheckRuling['outlines'] = [];
  const rulings = found.map(({ check, subject, result }): Partial<Ruling> => {
    const { policy, rule, footprint, hasTrain, run } = check;
    const denials = result?.refusal && !(hasTrain && isBehind) ? [result.refusal] : [];
    if (hasTrain && denials.length === 0)
      return waits ? { missing: [waitingForTrain(check, result?.state === 'passed')] } : {};
    if (run) return { denials };
    outlines.push({ path: policy.path, tree: subject, checks: [rule.name], ...(isPruned(check) && { footprint }) });
    return { denials, missing: result?.state === 'passed' ? [] : [missingPass(policy, rule, subject)] };
  });
  const networked = steps.map(({ check }) => check).filter(({ run }) => run?.definition.network);
  return { ...combine(rulings), outlines, networked, passes: found.flatMap(({ result }) => result?.runId ?? []) };
}

/** A directory that main or a protected branch does not have, before or after a change, has nothing to check there. */
async function isInEither(drafts: Drafts, roots: Oid[], { policy }: Check): Promise<boolean> {
  const entries = await Promise.all(roots.map((root) => entryAt(drafts, root, namesOf(policy.path))));
  return entries.some(Boolean);
}

/** The rule for a batch: its last tree has passed each check that governs any member. Gives those runs, if it has. */
export async function passesOfBatch(db: Db, steps: Step[]): Promise<number[] | undefined> {
  const outcomes = await findOutcomes(db, [...new Set(steps.map(({ subject }) => subject))]);
  const known = await Promise.all(
    steps.map(async (step) => {
      const own = outcomes.filter(({ subject }) => subject === step.subject);
      return { ...step, results: await resultsOf(db, step, {}, own) };
    }),
  );
  const checks = [...new Set(steps.map(({ check }) => check.id))];
  if (!checks.every((id) => endsOnPass(known.filter(({ check }) => check.id === id)))) return undefined;
  return known.flatMap(({ results }) => results.flatMap(({ runId }) => runId ?? []));
}
