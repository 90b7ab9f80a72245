import { fingerprint } from '../ids';
import type { Oid } from '../oid';
import { covers, NO_PATH_LIMITS, parseFilePath, type RepoPath } from '../paths';
import type { Policy, RequiredCheck } from '../policy/document';

const DEFAULT_WINDOW = 16;
const DEFAULT_TIMEOUT_SECONDS = 1800;

/** All that can change a run's result, beside the files. */
export interface Definition {
  path: RepoPath;
  check: string;
  command: string;
  footprint: RepoPath[];
  network: boolean;
  incremental: boolean;
  timeoutSeconds: number;
}

/** A required check that has `run`, `train` or `inputs`, with its defaults filled in. */
export interface Check {
  /** Its name, then its policy's directory: `test/services/api`. */
  id: string;
  policy: Policy;
  rule: RequiredCheck;
  /** The policy's directory and the check's inputs. The check governs every change to any of them. */
  footprint: RepoPath[];
  /** Whether proposals wait for it in a train. */
  hasTrain: boolean;
  batch: number;
  window: number;
  incremental: boolean;
  /** Only a check that Trunkline runs has one. A result holds for the same digest, whatever the policy's version. */
  run?: { definition: Definition; digest: string };
}

/** What a change does to a check's subject: the tree that the check is of. */
export interface Step {
  check: Check;
  before: Oid;
  subject: Oid;
}

/** A check with none of `run`, `train` and `inputs` is attested on its own directory, and needs nothing here. */
export function isPlain({ run, train, inputs = [] }: RequiredCheck): boolean {
  return run === undefined && !train && inputs.length === 0;
}

export function inputsOf({ inputs = [] }: RequiredCheck): RepoPath[] {
  return inputs.map((input) => parseFilePath(input, NO_PATH_LIMITS) as RepoPath);
}

/** For what a proposal lacks: a check's subject holds its inputs too. */
export function revealedBy(rule: RequiredCheck): { reveals?: RepoPath[] } {
  return rule.inputs?.length ? { reveals: inputsOf(rule) } : {};
}

export function checksOf(policy: Policy): Check[] {
  const { path, document } = policy;
  return (document.requiredChecks ?? [])
    .filter((rule) => !isPlain(rule))
    .map((rule) => {
      const { name, run: command, network = false, incremental = false, batch = 1 } = rule;
      const { window = Math.max(DEFAULT_WINDOW, batch), timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = rule;
      const named = [...new Set([path, ...inputsOf(rule)])].sort();
      const footprint = named.filter((one) => !named.some((other) => other !== one && covers(other, one)));
      const hasTrain = command !== undefined || Boolean(rule.train);
      const check = { id: name + path, policy, rule, footprint, hasTrain, batch, window, incremental };
      if (command === undefined) return check;
      const definition = { path, check: name, command, footprint, network, incremental, timeoutSeconds };
      return { ...check, run: { definition, digest: fingerprint(definition) } };
    });
}

/** The directory of the policy that a check's id belongs to. */
export function directoryOf(checkId: string): RepoPath {
  return checkId.slice(checkId.indexOf('/')) as RepoPath;
}

/** Whether a subject is the root's tree pruned to the footprint. If not, it is the tree of the policy's directory. */
export function isPruned({ run, rule }: Check): boolean {
  return run !== undefined || inputsOf(rule).length > 0;
}

/** What is known of one subject. An incremental check's result is for the step from `before`, and no other. */
export interface Result {
  state: 'queued' | 'running' | 'passed' | 'failed';
  before: Oid | null;
  runId?: number;
}

/** Whether these steps of one check, landed in order and all together, end on a subject that has passed. */
export function endsOnPass(steps: (Step & { results: Result[] })[]): boolean {
  const proven = new Set([steps[0]?.before]);
  let isProven = false;
  for (const { subject, results } of steps) {
    isProven = results.some(({ state, before }) => state === 'passed' && (before === null || proven.has(before)));
    if (isProven) proven.add(subject);
  }
  return isProven;
}
