import { subjectOf, type Commit } from '../commit';
import type { Oid } from '../oid';
import type { Attempt, Done, Verdict } from '../operations';
import type { RepoPath } from '../paths';
import { importAdvice } from '../push';
import type { Ticket } from '../queue';
import { overLimit, refusal, type Refusal } from '../refusal';
import { fromBytes, printable, toBytes, type ByteString } from '../text';

export const PROPOSAL_REF = 'refs/for/main';
export const PUSH_AGAIN = `git push origin HEAD:${PROPOSAL_REF}`;
export const PROPOSAL_STATES = ['open', 'blocked', 'rejected', 'integrated', 'closed'] as const;
/** How long an integration stays blocked, and a rejected proposal stays active. */
export const PROPOSAL_LIFE_SECONDS = 7 * 86_400;
export const MOST_FULL_MERGES = 8;

const LONGEST_TOPIC_BYTES = 200;
const LONGEST_TITLE = 200;
const LISTED_CONFLICTS = 50;

export type ProposalState = (typeof PROPOSAL_STATES)[number];

export const headRef = (id: number): string => `refs/proposals/${id}/head`;
export const mergeRef = (id: number): string => `refs/proposals/${id}/merge`;

export function titleOf(commit: Commit): string {
  return Array.from(subjectOf(commit).slice(0, 2 * LONGEST_TITLE))
    .slice(0, LONGEST_TITLE)
    .join('');
}

/** Undefined if the ref is not `refs/for/` and the branch, with or without a topic. */
export function parseProposalRef(ref: ByteString, branch = 'main'): { topic?: string } | Refusal | undefined {
  const plain = toBytes(`refs/for/${branch}`);
  if (ref === plain) return {};
  if (!ref.startsWith(`${plain}/`)) return undefined;
  const topic = ref.slice(plain.length + 1);
  // Gerrit reads options after a %. Taking `%wip` for part of a topic would land what was meant as a draft.
  if (topic !== '' && topic.length <= LONGEST_TOPIC_BYTES && !topic.includes('%')) return { topic: fromBytes(topic) };
  return refusal(
    'INVALID_TOPIC',
    `A topic has 1 to ${LONGEST_TOPIC_BYTES} bytes, and no %.`,
    `Give options with -o: git push origin HEAD:refs/for/${branch}/TOPIC -o draft`,
  );
}

const rebaseAndPropose = (id?: number): string =>
  `git pull --rebase origin main && git push origin HEAD:${PROPOSAL_REF}${id ? ` -o proposal=${id}` : ''}`;

export function tooManyProposed(path: RepoPath, limit: number): Refusal {
  const what = 'The proposal has too many commits';
  return overLimit('TOO_MANY_COMMITS', what, 'proposalCommits', limit, 'Land it in parts.', importAdvice(path));
}

export function unrelated(path: RepoPath): Refusal {
  return refusal(
    'UNRELATED_HISTORY',
    `The proposed commit shares no history with ${path}.`,
    rebaseAndPropose(),
    importAdvice(path),
  );
}

export function severalBases(path: RepoPath): Refusal {
  return refusal(
    'SEVERAL_MERGE_BASES',
    `The proposed commit and ${path} have several merge bases, so the merge is yours to make.`,
    `git pull --no-rebase origin main && git push origin HEAD:${PROPOSAL_REF}`,
  );
}

export function conflict(id: number, paths: ByteString[]): Refusal {
  const more = paths.length > LISTED_CONFLICTS ? ` and ${paths.length - LISTED_CONFLICTS} more` : '';
  const listed = paths.slice(0, LISTED_CONFLICTS).map(printable).join(', ') || 'a renamed directory';
  return refusal(
    'CONFLICT',
    `Proposal ${id} conflicts with main in ${listed}${more}.`,
    'resolve it:    git pull --rebase origin main',
    `then update:   git push origin HEAD:${PROPOSAL_REF} -o proposal=${id}`,
  );
}

export function keptClashing(id: number): Refusal {
  return refusal(
    'TOO_MANY_CLASHES',
    `Others changed the files of proposal ${id} each of the ${MOST_FULL_MERGES} times that it was merged.`,
    `try again:         trunkline integrate ${id}`,
    'or keep them out:  trunkline lease take PATH --exclusive',
  );
}

export const BLOCKED_TOO_LONG = refusal(
  'BLOCKED_TOO_LONG',
  'The integration was still blocked after 7 days.',
  'To wait for another 7: trunkline integrate PROPOSAL',
);

export function noSuchProposal(id: number): Refusal {
  return refusal('NOT_FOUND', `There is no proposal ${id} here.`, 'To list them: trunkline proposal list');
}

export function notOwner(id: number, owner: string): Refusal {
  return refusal('NOT_OWNER', `Proposal ${id} belongs to ${owner}.`, `Make your own: trunkline propose`);
}

export function proposalEnded(id: number, stage: string): Refusal {
  return refusal('PROPOSAL_ENDED', `Proposal ${id} is ${stage}.`, `Open another: git push origin HEAD:${PROPOSAL_REF}`);
}

export function headChanged(id: number, head: Oid): Refusal {
  return refusal(
    'HEAD_CHANGED',
    `Proposal ${id} is now at ${head}.`,
    `See what it holds: trunkline proposal show ${id}`,
  );
}

export function baseChanged(id: number, base: Oid | null): Refusal {
  return refusal(
    'BASE_CHANGED',
    `The change of proposal ${id} now starts from ${base ?? 'an empty directory'}.`,
    `See what it holds: trunkline proposal diff ${id}`,
  );
}

/** Refuses unless the proposal is still active and at this head. */
export function notCurrent(proposal: { id: number; stage: string; head: Oid }, head: Oid): Refusal | undefined {
  if (proposal.stage !== 'active') return proposalEnded(proposal.id, proposal.stage);
  return proposal.head === head ? undefined : headChanged(proposal.id, proposal.head);
}

export interface PublicationRequest {
  head: Oid;
  /** The protected branch that it is for. The id tells it from an earlier one of that name. */
  branch?: { id: number; name: string };
  topic?: string;
  /** The proposal to update. */
  proposal?: number;
  /** Refuses unless that proposal is still at this head. */
  formerHead?: Oid;
  /** Publish, and ask for no integration. With `keep`, later pushes ask for none either. */
  draft?: boolean | 'keep';
  fence?: number;
  /** Make each commit a proposal of its own. */
  stack?: boolean;
  /** Open a proposal, whichever one the head might update. */
  new?: boolean;
  /** The server made the head, so it is nobody's amend. */
  composed?: boolean;
}

export type Offered = {
  proposalId: number;
  /** Absent if it is the pushed head. */
  head?: Oid;
  /** Absent for a draft. */
  integration?: Attempt;
};

/** How a publication ends when it succeeds. In a stack, `below` has the proposals under the head's, parents first. */
export interface Published extends Done {
  result: Offered & { below?: Offered[] };
}

/** What an integration does next: end, wait for its row, or wait for whatever blocks it. */
export type Move = { verdict: Verdict } | { ticket: Ticket } | { waitMs: number };

/** What a directory would hold if the proposal landed, served there as `refs/proposals/<id>/merge`. */
export interface Candidate {
  path: RepoPath;
  tree: Oid;
  commit: Oid;
  /** The required checks that are bound to this tree. */
  checks: string[];
  /** Set if the tree is the root's, pruned to these paths. */
  footprint?: RepoPath[];
  /** It has the changes of the riders ahead too, and the planner keeps it up to date. */
  isPredicted?: true;
}

export interface Provenance {
  model: string;
  task: string;
  checks: string[];
}
