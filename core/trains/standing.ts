import type { Missing } from '../policy/ruling';
import { shellWord } from '../text';
import { revealedBy, type Check } from './checks';
import type { Standing } from './planner';

/** What the planner last told a rider. Each record is by the id of a check. */
export type Told = Standing & {
  /** The run that it waits for: its own, or its batch's. */
  runs: Record<string, number>;
  /** The checks that an outside CI is asked to attest on its subject. */
  asked: string[];
};

/** How a check with a train appears among what a proposal lacks, until the planner has predicted its tree. */
export function waitingForTrain({ policy: { path, version }, rule, run }: Check, hasPassed: boolean): Missing {
  const { name } = rule;
  const message = hasPassed
    ? `its turn in the train of the check ${name}, which passed on today's main, for ${path}`
    : `a pass of the check ${name}, for ${path}`;
  const train = { name, by: run ? ('runner' as const) : ('issuer' as const), policyVersion: version };
  return { kind: 'check', path, message, train, hint: `trunkline train ${shellWord(path)}`, ...revealedBy(rule) };
}

/** The same, once it has a standing. An outside CI is given a subject only when its attestation is wanted. */
export function standingInTrain(check: Check, told: Told | null): Missing {
  const waiting = waitingForTrain(check, false);
  if (!told) return waiting;
  const missing = { ...waiting, message: `${waiting.message}: it ${reasonOf(check.id, told)}` };
  const subject = 'subjects' in told ? told.subjects[check.id] : undefined;
  if (!subject || !(check.run || told.asked.includes(check.id))) return missing;
  const named = { name: check.rule.name, bind: 'candidate' as const, subject, policyVersion: check.policy.version };
  const { hint, ...unhinted } = missing;
  return { ...unhinted, check: named, ...(check.run && { hint }) };
}

/** What a rider waits for, in words that follow "it". */
export function reasonOf(checkId: string, told: Told | null): string {
  switch (told?.state) {
    case undefined:
      return 'waits for a place in the window';
    case 'parent':
      return 'waits for the proposal that it is stacked on';
    case 'conflict':
      return told.conflictsWith === null
        ? 'conflicts with main'
        : `conflicts with proposal ${told.conflictsWith}, and stands aside until that lands or leaves`;
    case 'failed':
      return 'failed a check, and is rejected unless the fault is with one ahead';
    case 'ready':
      return 'has passed, and is landing';
    case 'testing':
      if (told.runs[checkId]) return `waits for run ${told.runs[checkId]}`;
      return told.asked.includes(checkId)
        ? 'waits for an attestation'
        : 'waits for the results of other riders or checks';
  }
}

/** A proposal boards when it lacks only trains' checks, and perhaps a parent that it can then follow. */
export function boards(missing: Missing[]): boolean {
  return missing.some(({ train }) => train) && missing.every(({ train, isAhead }) => train ?? isAhead);
}

/** The ids of the checks whose trains a proposal waits for. */
export function trainsIn(missing: Missing[]): string[] {
  return missing.flatMap(({ train, path }) => (train ? [train.name + path] : []));
}
