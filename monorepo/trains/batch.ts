import { tokenRevoked, type Requester } from '../../core/access';
import type { Done } from '../../core/operations';
import type { BatchChange, Member, MergeChange, RowOutcome } from '../../core/queue';
import { failed, isRefusal } from '../../core/refusal';
import type { Step } from '../../core/trains/checks';
import type { Row } from '../../db/queue';
import { findValidTokens } from '../../db/tokens';
import { lockWaitingRiders, markAlone, type WaitingIntegration } from '../../db/trains/riders';
import { markLanded } from '../../db/trains/runs';
import { Drafts } from '../../git/object';
import { failpoint } from '../../runtime/failpoints';
import { passesOfBatch } from '../policy/checks';
import { landProposal, lockedProposals } from '../proposals/land';
import { checkpoint, type Landing } from '../queue/round';

/** A member whose integration is held until the round commits. */
interface Held extends Member, WaitingIntegration {
  token?: Requester;
}

/** A batch's members as the rows that they would be, so that the round reads what it would read for those. */
export function rowsOfMembers(row: Row<BatchChange>): Row<MergeChange>[] {
  return row.change.groups.flat().map((member) => rowOf(row, member));
}

function rowOf(row: Row, { operationId, attempt, path, change }: Member, requester = change.owner): Row<MergeChange> {
  return { ...row, operationId, attempt, path, change, requester };
}

/**
 * Decides the groups that the planner found ready. It trusts the planner with their order and nothing else: each member
 * passes the gates that any proposal does, and each group needs a pass on the tree that it really gives.
 */
export async function landBatch(landing: Landing<BatchChange>): Promise<Done> {
  const { tx, row, ended } = landing;
  const { groups } = row.change;
  await landing.fact(lockedProposals);
  const waiting = await lockWaitingRiders(
    tx,
    groups.flat().map(({ operationId }) => operationId),
  );
  const tokens = await findValidTokens(
    tx,
    waiting.map(({ requester }) => requester),
  );
  const endedBefore = ended.length;

  // The checks of groups that were left undecided. Those behind them were tested on a tree that main did not get.
  const stalled = new Set<string>();
  for (const group of groups) {
    const checks = group.flatMap((member) => member.checks);
    const held = group.flatMap((member): Held[] => {
      const found = waiting.find(
        ({ operationId, attempt }) => operationId === member.operationId && attempt === member.attempt,
      );
      return found ? [{ ...member, ...found, token: tokens.find(({ name }) => name === found.requester) }] : [];
    });
    const isOpen = held.length === group.length && !checks.some((check) => stalled.has(check));
    if (!isOpen || !(await decideGroup(landing, held))) for (const check of checks) stalled.add(check);
  }
  const decided = ended
    .slice(endedBefore)
    .map(({ row: { operationId }, verdict: { state } }) => ({ operationId, state }));
  return { state: 'done', result: { decided } };
}

/** Lands all of a group or none. Gives whether the planner's prediction for those behind it still holds. */
async function decideGroup(landing: Landing, group: Held[]): Promise<boolean> {
  const { tx, writes } = landing;
  const rollBack = checkpoint(landing);
  const drafts = new Drafts(landing.drafts);
  const steps: Step[] = [];
  const last = group.at(-1) as Held;
  /** It will be sent alone next time, so that the round can say what is wrong with it. */
  const giveUp = ({ operationId }: Held): false => {
    rollBack();
    writes.push(() => markAlone(tx, operationId));
    return false;
  };

  for (const [index, member] of group.entries()) {
    const testedWith = member === last ? undefined : last.change.proposalId;
    const ride = { since: member.since, steps, isInBatch: group.length > 1, testedWith };
    const row = rowOf(landing.row, member, member.requester);
    const answer = member.token
      ? await landProposal({ ...landing, row, drafts, requester: member.token }, ride)
      : tokenRevoked(member.requester);
    const outcome: RowOutcome = isRefusal(answer) ? failed(answer) : answer;
    if (outcome.state !== 'done' && index > 0) return giveUp(member);
    if (outcome.state === 'clash') landing.wakes.push(member.operationId);
    else if (outcome.state !== 'blocked') landing.ended.push({ row, verdict: outcome as Done });
    if (outcome.state === 'done') continue;
    landing.drafts.adopt(drafts);
    return outcome.state === 'failed' && group.length === 1;
  }

  await failpoint('batch.merged');
  const passes = group.length > 1 ? await passesOfBatch(tx, steps) : [];
  if (!passes) return giveUp(last);
  if (passes.length > 0) writes.push(() => markLanded(tx, passes));
  landing.drafts.adopt(drafts);
  return true;
}
