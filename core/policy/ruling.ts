import type { RepoPath } from '../paths';
import type { Refusal } from '../refusal';
import { shellWord } from '../text';

export const MISSING_KINDS = [
  'approval',
  'changes',
  'check',
  'provenance',
  'integrator',
  'lease',
  'fence',
  'parent',
  'superseded',
] as const;

/** Something that a change lacks, and can still get. */
export interface Missing {
  kind: (typeof MISSING_KINDS)[number];
  /** The policy's directory, the lease's scope, or the proposal's directory. */
  path: RepoPath;
  message: string;
  /** Other directories that it tells of, such as a check's inputs. */
  reveals?: RepoPath[];
  /** The proposal that it waits on: its parent, the one that superseded a commit, or the one that was objected to. */
  proposalId?: number;
  /** Who asked for changes. */
  reviewer?: string;
  /** That request stands, whatever is pushed, until it is lifted. */
  hold?: true;
  /** The held proposal has had a new head since, so it is its reviewer's turn. */
  isAnswered?: true;
  /** The names and groups that can give an approval or a go-ahead. Absent if any reviewer can. */
  from?: string[];
  /** Those who cannot give this approval all the same: its authors, and whoever has given one. */
  except?: string[];
  /** The command that supplies it, where its kind does not tell. */
  hint?: string;
  /** For a parent: it may still land, so a train can carry this proposal behind it. */
  isAhead?: true;
  /** For a check that has a train: which, and who gives its results. */
  train?: { name: string; by: 'runner' | 'issuer'; policyVersion: number };
  /** For a check: all that its attestation has to name. */
  check?: { name: string; bind: 'candidate' | 'head'; subject: string; policyVersion: number };
}

/** What the gates say of a change. It may land if nothing denies it and nothing is missing. */
export interface Ruling {
  denials: Refusal[];
  missing: Missing[];
  warnings: string[];
}

export function combine(rulings: Partial<Ruling>[]): Ruling {
  return {
    denials: rulings.flatMap(({ denials = [] }) => denials),
    missing: rulings.flatMap(({ missing = [] }) => missing),
    warnings: rulings.flatMap(({ warnings = [] }) => warnings),
  };
}

/** The command that supplies it. */
export function remedy({ kind, path, check, hint }: Missing, proposalId: number): string {
  if (hint) return hint;
  return {
    approval: `trunkline proposal review ${proposalId} --approve`,
    changes: `git push origin HEAD:refs/for/main -o proposal=${proposalId}`,
    check: `trunkline attest run ${proposalId} --check ${check?.name} --key KEY -- COMMAND`,
    provenance: `trunkline proposal provenance ${proposalId} --model MODEL --task TASK`,
    integrator: `trunkline integrate ${proposalId}`,
    lease: `trunkline lease list ${shellWord(path)}`,
    fence: `trunkline integrate ${proposalId} --fence TOKEN`,
    parent: `trunkline proposal show ${proposalId}`,
    superseded: `trunkline proposal show ${proposalId}`,
  }[kind];
}

/** The same, if the proposal's author can run it. A check's own hint only shows how far the check has got. */
function remedyForAuthor(item: Missing, proposalId: number, mend?: string): string | undefined {
  if (item.kind === 'approval' || item.kind === 'integrator' || item.isAnswered) return undefined;
  if (item.kind === 'check') return item.hint;
  return remedy(item.kind === 'changes' ? { ...item, hint: mend } : item, proposalId);
}

/** What a blocked push tells its author. `mend` says how to make requested changes, where a plain push will not do. */
export function blockedLines(proposalId: number, missing: Missing[], mend?: string): string[] {
  return [
    `Proposal ${proposalId} is blocked, and lands by itself once it has:`,
    ...missing.flatMap((item) => {
      const command = remedyForAuthor(item, proposalId, mend);
      return [`  ${item.message}`, ...(command ? [`      ${command}`] : [])];
    }),
    `To wait for it: trunkline proposal wait ${proposalId}`,
  ];
}
