import { isDeepStrictEqual } from 'node:util';
import { mergeRef, type Candidate } from '../../core/proposals/rules';
import { isPruned } from '../../core/trains/checks';
import type { Plan } from '../../core/trains/planner';
import { standingInTrain, type Told } from '../../core/trains/standing';
import { appendEvents, SERVER_ACTOR } from '../../db/journal';
import { lockProposals, saveBlock, type Proposal } from '../../db/proposals/proposals';
import { setRef } from '../../db/refs';
import type { Tx } from '../../db/sql';
import { saveStandings } from '../../db/trains/riders';
import { asEvent, newsOf } from '../operations/news';
import type { Asked } from './orders';
import type { Passenger } from './predict';
import type { Platform } from './report';

/** Writes each rider's standing, if it has changed, into what its proposal lacks. */
export async function tellRiders(
  tx: Tx,
  { riders }: Platform,
  plan: Plan,
  runIds: Map<number, Record<string, number>>,
  asked: Asked[],
): Promise<void> {
  const changed = riders.flatMap((rider) => {
    const planned = plan.standings.get(rider.id);
    const own = asked.filter((one) => one.rider === rider.id);
    const standing = planned
      ? { ...planned, runs: runIds.get(rider.id) ?? {}, asked: own.map(({ check }) => check.id) }
      : null;
    return isDeepStrictEqual(standing, rider.standing) ? [] : [{ rider, standing, own }];
  });
  if (changed.length === 0) return;
  const [proposals, stillRiding] = await Promise.all([
    lockProposals(
      tx,
      changed.map(({ rider }) => rider.id),
    ),
    saveStandings(
      tx,
      changed.map(({ rider: { operationId }, standing }) => ({ operationId, standing })),
    ),
  ]);
  await Promise.all(
    changed.flatMap(({ rider, standing, own }) => {
      const proposal = proposals.find(
        ({ id, integrationId }) => id === rider.id && integrationId === rider.operationId,
      );
      const isRiding = proposal?.stage === 'active' && stillRiding.includes(rider.operationId);
      return isRiding ? [tell(tx, proposal, rider, standing, own)] : [];
    }),
  );
}

/** An outside CI hears of a predicted tree as it does of any candidate: by an event, and at the merge ref. */
async function tell(tx: Tx, proposal: Proposal, rider: Passenger, told: Told | null, asked: Asked[]): Promise<void> {
  const missing = proposal.missing.map((item) => {
    const check = item.train && rider.checks.find(({ id }) => id === item.train?.name + item.path);
    return check ? standingInTrain(check, told) : item;
  });
  const predicted = asked.map(({ check, tree, commit }): Candidate => {
    const { policy, rule, footprint } = check;
    return {
      path: policy.path,
      tree,
      commit,
      checks: [rule.name],
      isPredicted: true,
      ...(isPruned(check) && { footprint }),
    };
  });
  const candidates = [
    ...predicted,
    ...proposal.candidates.filter(({ path }) => !predicted.some((one) => one.path === path)),
  ];
  const fresh = predicted.filter((one) => !proposal.candidates.some((old) => isDeepStrictEqual(old, one)));
  const by = { requester: SERVER_ACTOR, operationId: rider.operationId };
  const news = fresh.map((candidate) => newsOf(proposal, 'proposal.candidate', by, { candidate }));
  if (fresh.length > 0) news.push(newsOf(proposal, 'proposal.blocked', by, { missing, candidates }));
  await Promise.all([
    saveBlock(tx, proposal.id, missing, candidates),
    ...fresh.map(({ path, commit }) => setRef(tx, path, { name: mergeRef(proposal.id), id: commit })),
    appendEvents(tx, news.map(asEvent)),
  ]);
}
