import { refusalForBranch } from '../../core/branches';
import type { Verdict } from '../../core/operations';
import type { RepoPath } from '../../core/paths';
import {
  conflict,
  keptClashing,
  MOST_FULL_MERGES,
  notCurrent,
  PROPOSAL_LIFE_SECONDS,
  type Move,
} from '../../core/proposals/rules';
import type { IntegrationRequest, MergeChange, Step, Ticket } from '../../core/queue';
import { failed, isRefusal, type Refusal } from '../../core/refusal';
import type { Operation } from '../../db/operations';
import { findLastResolved, findLastRow } from '../../db/proposals/integrations';
import { readProposal, type Proposal } from '../../db/proposals/proposals';
import type { Obstacle } from '../../db/queue';
import { findPurged } from '../../db/secrets';
import { failpoint } from '../../runtime/failpoints';
import { Turns } from '../../runtime/turns';
import type { Monorepo } from '../monorepo';
import { conclude, expire } from '../operations/conclude';
import { wakeInTurn } from '../policy/facts';
import { surveyChange } from '../push/survey';
import { admit, tryAdmit } from '../queue/admit';
import { planChange, planFirstChange, resolve, storeChecked, type Resolution } from './preview';
import { isStillBlocked, wakeWhenLeaseEnds } from './waker';

type Integration = Operation<IntegrationRequest>;

/** A blocked integration sleeps until it is signalled. PostgreSQL holds when to look at it, so it needs no timer. */
const ASLEEP = { waitMs: PROPOSAL_LIFE_SECONDS * 1000 };
/** For an integration that was freed while the queue would not take it. */
const OBSTACLE_WAIT_MS = 2000;
const SHORTEST_WAIT_MS = 100;

/** Steers integrations between their rows. All that it goes by is in PostgreSQL, so any step can be taken again. */
export class Integrator {
  /** One full merge at a time for each directory, so that each can build on the one before. This only saves work. */
  private readonly merging = new Map<RepoPath, Turns>();

  constructor(private readonly repo: Monorepo) {}

  async nextMove(operation: Integration, signal: AbortSignal): Promise<Move> {
    const { repo } = this;
    const { operationId, attempt, request } = operation;
    const [last, proposal] = await Promise.all([
      findLastRow(repo.db, operation),
      readProposal(repo.db, request.proposalId),
    ]);
    if (last && !last.outcome) return { ticket: { operationId, attempt, rowId: last.id } };
    const gone = notCurrent(proposal, request.head);
    if (gone) return moveOf(await conclude(repo, operation, { state: 'cancelled', refusal: gone }));
    if (operation.isLate) return moveOf(await expire(repo, operation));

    let admitted: Step<Ticket> | Obstacle | Refusal;
    if (!last) {
      const change = await planFirstChange(repo, proposal, operation.createdAt);
      admitted = isRefusal(change) ? change : await admit(repo, operation, change);
    } else if (last.outcome?.state === 'blocked') {
      if (await isStillBlocked(repo, proposal, signal)) {
        await wakeWhenLeaseEnds(repo, proposal);
        return ASLEEP;
      }
      admitted = await this.follow(operation, proposal, last.id, signal);
    } else {
      const again = last.clashes <= MOST_FULL_MERGES;
      admitted = again ? await this.follow(operation, proposal, last.id, signal) : keptClashing(proposal.id);
    }
    if (typeof admitted === 'string') {
      await wakeInTurn(repo, [proposal.id], OBSTACLE_WAIT_MS);
      return ASLEEP;
    }
    if (isRefusal(admitted))
      return moveOf(await conclude(repo, operation, failed(refusalForBranch(proposal.branch, admitted))));
    return admitted.verdict ? { verdict: admitted.verdict } : { ticket: admitted.next };
  }

  /** Enters a row after the attempt's last one, with a full merge if it needs one. */
  private async follow(
    operation: Integration,
    proposal: Proposal,
    follows: number,
    signal: AbortSignal,
  ): Promise<Step<Ticket> | Obstacle | Refusal> {
    const { repo, merging } = this;
    const { id, path } = proposal;
    const turn = merging.get(path) ?? new Turns({ name: `merges at ${path}`, atOnce: 1 });
    merging.set(path, turn);
    return turn.run(async () => {
      try {
        const resolution = await this.resolveNext(operation, proposal, signal);
        if (isRefusal(resolution)) return resolution;
        if ('conflicts' in resolution) return conflict(id, resolution.conflicts);
        await failpoint('integrate.merged');
        const { change, drafts } = resolution;
        return await storeChecked(repo, drafts, async (db) => {
          const planned = [change.head, change.lineage.tree ?? change.head];
          if ((await findPurged(db, planned)).length > 0) throw new Error('a purge has outdated this merge');
          // A rename on one side can carry the other side's symlink to where it leads out.
          const { onto: before, tree: after } = change.resolved ?? {};
          const refused = before && after ? await surveyChange(repo.store, { path, before, after }) : undefined;
          return refused ?? tryAdmit(repo, operation, change, follows);
        });
      } finally {
        if (turn.shares().every(({ waiting }) => waiting.length === 0)) merging.delete(path);
      }
    });
  }

  /**
   * Merges onto the result of the full merge that is ahead in the queue, if there is one: otherwise, of many agents in
   * one file, each round would land one and send the rest round again. Only main itself can show a true conflict.
   */
  private async resolveNext(
    operation: Integration,
    proposal: Proposal,
    signal: AbortSignal,
  ): Promise<Resolution | Refusal> {
    const { repo } = this;
    const { path } = proposal;
    const ahead = await findLastResolved<MergeChange>(repo.db, path, proposal.branch);
    const change = await planChange(repo, proposal, operation.createdAt);
    if (isRefusal(change)) return change;
    if (ahead?.resolved && !ahead.lineage.commits.some((commit) => change.lineage.commits.includes(commit))) {
      const hopeful = await resolve(repo, path, change, ahead.resolved.tree, signal);
      if ('change' in hopeful && hopeful.change.resolved) return hopeful;
    }
    return resolve(repo, path, change, change.lineage.tree, signal);
  }
}

/** With no verdict, a row that an earlier run of this step entered is being landed, and the next look finds it. */
function moveOf(verdict: Verdict | undefined): Move {
  return verdict ? { verdict } : { waitMs: SHORTEST_WAIT_MS };
}
