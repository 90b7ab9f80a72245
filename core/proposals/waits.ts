import type { Oid } from '../oid';
import type { RepoPath } from '../paths';
import { remedy, type Missing } from '../policy/ruling';
import { refusal, type Refusal } from '../refusal';
import { mendAdvice } from '../trains/runs';
import { headRef, PUSH_AGAIN, type ProposalState } from './rules';

/** A commit that a proposal had, and that its present revision has not. */
export interface Superseded {
  commit: Oid;
  proposalId: number;
  stage: 'active' | 'integrated';
}

interface Waiting {
  id: number;
  path: RepoPath;
  head: Oid;
}

/** Moves what lies on top of `commit` to the head of the proposal that dropped it, or to main if that has landed. */
function rebaseOff({
  commit,
  proposalId,
  stage,
}: Pick<Superseded, 'commit' | 'proposalId'> & { stage: string }): string {
  const onto = stage === 'active' ? headRef(proposalId) : 'main';
  return `git fetch origin ${onto} && git rebase --onto FETCH_HEAD ${commit}`;
}

/** The one that is highest among these commits, which come parents first. */
export function lastSuperseded(commits: Oid[], found: Superseded[]): Superseded | undefined {
  const byCommit = new Map(found.map((one) => [one.commit, one]));
  return commits.flatMap((commit) => byCommit.get(commit) ?? []).at(-1);
}

export function missingRebase({ id, path, head }: Waiting, superseded: Superseded): Missing {
  const { commit, proposalId } = superseded;
  const mend = commit === head ? 'git commit --amend --no-edit --reset-author' : rebaseOff(superseded);
  return {
    kind: 'superseded',
    path,
    proposalId,
    message: `a head without the commit ${commit}, which proposal ${proposalId} has replaced or dropped`,
    hint: `${mend} && ${PUSH_AGAIN} -o proposal=${id}`,
  };
}

/** In place of a conflict, which `git pull --rebase` would have its author resolve between two versions of one commit. */
export function conflictsAsSuperseded(proposal: Waiting, superseded: Superseded): Refusal {
  const { message, hint = '' } = missingRebase(proposal, superseded);
  return refusal('SUPERSEDED', `Proposal ${proposal.id} conflicts with main, and needs ${message}.`, hint);
}

/** `base` is the parent's head as this proposal has it. */
export function missingParent({ id, path }: Waiting, base: Oid, parent: { id: number; stage: string }): Missing {
  const common = { kind: 'parent' as const, path, proposalId: parent.id };
  if (parent.stage === 'active') {
    const message = `the landing of proposal ${parent.id}, which it builds on`;
    return { ...common, message, isAhead: true, hint: `trunkline proposal show ${parent.id}` };
  }
  return {
    ...common,
    message: `a head without the commit ${base}, since proposal ${parent.id} ended without landing it`,
    hint: `${rebaseOff({ commit: base, proposalId: parent.id, stage: parent.stage })} && ${PUSH_AGAIN} -o proposal=${id}`,
  };
}

/** For a push from a branch that has not seen its owner's amend, and would otherwise undo it. */
export function wouldGoBack(superseded: Superseded): Refusal {
  const { commit, proposalId } = superseded;
  return refusal(
    'SUPERSEDED',
    `This push has the commit ${commit}, which your proposal ${proposalId} has since replaced or dropped.`,
    `catch up:      ${rebaseOff(superseded)} && ${PUSH_AGAIN}`,
    `or go back:    ${PUSH_AGAIN} -o proposal=${proposalId}`,
  );
}

/** For a proposal with others of its stack on top, where one more commit would only open one more proposal. */
export function mendBelow({ id, head, base }: { id: number; head: Oid; base: Oid | null }): string {
  const fold = `git commit -m 'fixup! ${head}' && git -c sequence.editor=: rebase -i --autosquash ${base ?? '--root'}`;
  return `Proposal ${id} has others on top of it, so edit the files and run: git add -A && ${fold} && ${PUSH_AGAIN}`;
}

/** The refusal of such a proposal, with that advice in place of the usual, which would put the fix in another proposal. */
export function refusedBelow(refused: Refusal, proposal: Parameters<typeof mendBelow>[0]): Refusal {
  if (refused.code !== 'CHECK_FAILED' && refused.code !== 'POLICY_DENIED') return refused;
  const kept = refused.hint.split('\n').filter((line) => line !== mendAdvice(proposal.id));
  return refusal(refused.code, refused.message, ...kept, mendBelow(proposal));
}

/** A pushed commit that is an amend of one that has landed. */
export interface LateAmend {
  proposalId: number;
  landed: Oid;
  amended: Oid;
}

/** Makes what the amend altered a commit of its own, on top of the one that landed. */
function followUp({ proposalId, landed, amended }: LateAmend): string {
  const commit = `git commit-tree '${amended}^{tree}' -p ${landed} -m 'Follow up on proposal ${proposalId}'`;
  return `git fetch origin main && git rebase --onto "$(${commit})" ${amended} && ${PUSH_AGAIN}`;
}

const tooLate = ({ proposalId }: LateAmend): string =>
  `This push amends proposal ${proposalId}, which has landed. A merge would keep whatever the amend took out.`;

export function refuseLateAmend(late: LateAmend): Refusal {
  return refusal(
    'PROPOSAL_ENDED',
    tooLate(late),
    `offer the difference:  ${followUp(late)}`,
    `or merge it as it is:  ${PUSH_AGAIN} -o new`,
  );
}

export function warnOfLateAmend(late: LateAmend): string[] {
  return [`warning: ${tooLate(late)}`, `  to offer the difference: ${followUp(late)}`];
}

interface Status {
  id: number;
  state: ProposalState;
  integrationId: string | null;
  /** How its integration ended, if that did not land it. */
  refusal: Refusal | null;
  missing: Missing[];
  keepsDraft: boolean;
  closedReason: string | null;
  landedCommit: Oid | null;
}

/** Why a proposal is in its state, and the commands that lead on from there, one to a line. */
export function explain(proposal: Status): { reason: string; hint: string | null } {
  const { id, state, integrationId, refusal: ended, missing } = proposal;
  const integrate = `trunkline integrate ${id}`;
  if (state === 'integrated') return { reason: `It landed as ${proposal.landedCommit}.`, hint: null };
  if (state === 'closed') {
    return { reason: proposal.closedReason ?? 'It was withdrawn.', hint: `Open another: ${PUSH_AGAIN}` };
  }
  if (state === 'blocked') {
    const reason = `It waits for ${missing.map(({ message }) => message).join('; ')}.`;
    return { reason, hint: missing.map((item) => remedy(item, id)).join('\n') };
  }
  if (ended) {
    const hint = ended.hint.replace(/integrate (ID|PROPOSAL)\b/, `integrate ${id}`);
    const more =
      ended.code === 'TOKEN_REVOKED'
        ? [`and then: ${integrate}`, `or take it over: trunkline proposal adopt ${id}`]
        : [];
    return { reason: ended.message, hint: state === 'open' ? integrate : [hint, ...more].join('\n') };
  }
  if (integrationId) return { reason: 'It is on its way through the queue.', hint: `${integrate} --wait` };
  return { reason: proposal.keepsDraft ? 'It is a draft, and pushes keep it one.' : 'It is a draft.', hint: integrate };
}
