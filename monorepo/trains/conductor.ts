import { randomUUID } from 'node:crypto';
import { fingerprint, operationId } from '../../core/ids';
import type { Oid } from '../../core/oid';
import type { Attempt } from '../../core/operations';
import { ROOT } from '../../core/paths';
import type { BatchChange, Member } from '../../core/queue';
import { planTrains, type Plan } from '../../core/trains/planner';
import { SERVER_ACTOR } from '../../db/journal';
import { holdingOffGc } from '../../db/locks';
import { insertAttempt } from '../../db/operations';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { noteTrainNews, readTrainState, hasTrainNews, takeTrainNews, TRAINS_TOPIC } from '../../db/trains/riders';
import { breathe } from '../../runtime/breathe';
import { failpoint } from '../../runtime/failpoints';
import { histogram } from '../../runtime/metrics';
import type { Follower, Pass } from '../events/follower';
import type { Monorepo } from '../monorepo';
import { wakeWorkflows } from '../operations/conclude';
import { orderRuns } from './orders';
import { byBranch, Predictor, type Passenger } from './predict';
import { readPlatform, type Platform } from './report';
import { wakeRun } from './runs';
import { tellRiders } from './tell';

const planTime = histogram('train_plan_seconds', 'How long it took to make and write a plan');

/** For groups that the queue would not take, or that a round has just left undecided. */
const RESEND_MS = 1000;
const LONGEST_RESEND_MS = 30_000;

/**
 * Runs the planner whenever there is news, and acts on its plan: it queues and cancels runs, tells riders where they
 * stand, and sends those that are ready to a round. It holds no lock that a push needs.
 */
export function trainFollower(repo: Monorepo): Follower {
  const conductor = new Conductor(repo);
  return {
    workflow: 'trains',
    topic: TRAINS_TOPIC,
    async isBehind() {
      const { news, batch } = await readTrainState(repo.db);
      return news.length > 0 || batch !== null;
    },
    pass: (signal) => conductor.pass(signal),
  };
}

class Conductor {
  private predictor?: Predictor;
  private started?: string;
  private lastSent = { what: '', times: 0, at: 0 };
  private reminder?: NodeJS.Timeout;

  constructor(private readonly repo: Monorepo) {}

  async pass(signal: AbortSignal): Promise<Pass> {
    const { repo } = this;
    const { news, batch } = await readTrainState(repo.db);
    await this.start(batch);
    if (news.length === 0) return 'nothing';

    const endPlan = planTime.startTimer();
    const platform = await readPlatform(repo);
    const predictor = (this.predictor = new Predictor(repo, platform.tree, signal, this.predictor));
    const plan = await makePlan(predictor, platform);
    const change = this.maySend(platform, plan) ? await composeBatch(predictor, platform, plan) : undefined;
    const orders = await orderRuns(repo, predictor, platform, plan);
    const merged = change?.groups.flat().flatMap(({ change }) => change.resolved?.tree ?? []) ?? [];
    const drafts = await predictor.draftsIn([...orders.subjects, ...merged]);
    drafts.adopt(orders.commits);

    await failpoint('trains.planned');
    const write = (): Promise<{ sent?: Attempt; stopped: number[] } | undefined> =>
      transaction(repo.db, async (tx) => {
        if (!(await takeTrainNews(tx, platform.news))) return undefined;
        const { runIds, stopped } = await orders.write(tx);
        await tellRiders(tx, platform, plan, runIds, orders.asked);
        return { stopped, sent: change && (await recordBatch(repo, tx, change)) };
      });
    const written = await (drafts.objects.size === 0
      ? write()
      : holdingOffGc(repo.uploadDb, async (db) => {
          // A purge takes the news, and drafts from before it may hold what it removed.
          if (await hasTrainNews(db, platform.news)) return repo.store.write(drafts).then(write);
        }));
    await failpoint('trains.written');
    endPlan();

    await this.start(written?.sent);
    for (const id of written?.stopped ?? []) wakeRun(repo, id);
    // Its own integration finds the conflict too, and rejects it.
    const conflicting = platform.riders.filter(({ id }) => {
      const standing = plan.standings.get(id);
      return standing?.state === 'conflict' && standing.conflictsWith === null;
    });
    wakeWorkflows(
      repo,
      conflicting.map(({ operationId }) => operationId),
    );
    return 'finished';
  }

  private async start(batch: Attempt | null | undefined): Promise<void> {
    if (!batch || batch.operationId === this.started) return;
    const { operationId, attempt } = batch;
    await this.repo.workflows.start({ operationId, attempt, kind: 'batch', path: ROOT, requester: SERVER_ACTOR });
    this.started = batch.operationId;
  }

  /** One row at a time, and ever less often if it would be the same as the last. */
  private maySend({ batch, isOpen, tree }: Platform, { groups }: Plan): boolean {
    if (batch || groups.length === 0) return false;
    const what = fingerprint(tree, groups);
    const times = what === this.lastSent.what ? this.lastSent.times : 0;
    const waitMs = Math.min(LONGEST_RESEND_MS, times * RESEND_MS) - (Date.now() - this.lastSent.at);
    const may = isOpen && waitMs <= 0;
    if (may) this.lastSent = { what, times: times + 1, at: Date.now() };
    clearTimeout(this.reminder);
    const remind = (): void => void noteTrainNews(this.repo.db).catch(() => undefined);
    if (!may) this.reminder = setTimeout(remind, isOpen ? waitMs : RESEND_MS).unref();
    return may;
  }
}

async function makePlan(predictor: Predictor, { riders }: Platform): Promise<Plan> {
  await predictor.readRuns(
    riders.flatMap(({ standing }) => (standing && 'subjects' in standing ? Object.values(standing.subjects) : [])),
  );
  const plans: Plan[] = [];
  for (const aboard of byBranch(riders)) {
    if (!aboard[0]) continue;
    const planner = planTrains(await predictor.startOf(aboard[0]), aboard);
    let step = planner.next();
    while (!step.done) {
      await breathe();
      step = planner.next(await predictor.predict(step.value));
    }
    plans.push(step.value);
  }
  return {
    runs: plans.flatMap(({ runs }) => runs),
    groups: plans.flatMap(({ groups }) => groups),
    standings: new Map(plans.flatMap(({ standings }) => [...standings])),
  };
}

/** The row for a plan's groups, each member merged onto its branch and the members before it. */
async function composeBatch(predictor: Predictor, { riders }: Platform, plan: Plan): Promise<BatchChange | undefined> {
  const byId = new Map(riders.map((rider) => [rider.id, rider]));
  const groups: Member[][] = [];
  const lines = new Map<number | undefined, { root: Oid; ahead: Passenger[] }>();
  for (const ids of plan.groups) {
    const first = byId.get(ids[0] as number) as Passenger;
    const line = lines.get(first.branch?.id) ?? { root: await predictor.startOf(first), ahead: [] };
    lines.set(first.branch?.id, line);
    const members: Member[] = [];
    for (const rider of ids.map((id) => byId.get(id) as Passenger)) {
      const { proposal, change } = await predictor.trace(rider, true);
      const merged = await predictor.merge(line.root, rider, line.ahead);
      if (!change) break;
      // One that does not merge here is sent too: the round then says why, and keeps its group from landing.
      const { resolved } = 'root' in merged ? merged : { resolved: undefined };
      const { operationId, attempt, checks } = rider;
      members.push({
        operationId,
        attempt,
        path: proposal.path,
        checks: checks.map(({ id }) => (rider.branch ? `${rider.branch.id} ${id}` : id)),
        change: { ...change, resolved },
      });
      if (!('root' in merged) || plan.standings.get(rider.id)?.state === 'failed') continue;
      line.root = merged.root;
      line.ahead.push(rider);
    }
    if (members.length === ids.length) groups.push(members);
  }
  return groups.length > 0 ? { type: 'batch', groups } : undefined;
}

/** Undefined if another batch has yet to end. */
function recordBatch(
  { installationId, settings }: Monorepo,
  tx: Tx,
  change: BatchChange,
): Promise<Attempt | undefined> {
  const identity = ['batch', randomUUID()];
  const operation = { operationId: operationId(installationId, identity), fingerprint: fingerprint(...identity) };
  return insertAttempt(
    tx,
    { ...operation, kind: 'batch', path: ROOT, requester: SERVER_ACTOR, request: change },
    1,
    settings.limits.waitSeconds,
  );
}
