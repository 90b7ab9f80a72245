import { setTimeout as sleep } from 'node:timers/promises';
import type { Random } from '../support';
import { IDLE_TRANSACTION_SECONDS, SILENCE_SECONDS, WAIT_SECONDS, type Cluster } from './cluster';

/** Strikes, and resolves once the cluster has all its processes again. Gives what it chose, if anything. */
type Fault = (cluster: Cluster, random: Random) => Promise<string | void>;

/** Chance alone would seldom hit these, which last a few milliseconds each. */
const IN_ROUND = ['land.locked', 'land.objectsStored', 'land.beforeCommit'];
const IN_PUSH = ['check.after', 'admit.before', 'admit.after', 'claim.after', ...IN_ROUND, 'land.afterCommit'];
const IN_PROPOSAL = [
  'publish.verified',
  'publish.beforeCommit',
  'publish.afterCommit',
  'handOver.before',
  'handOver.after',
  'integrate.before',
  'integrate.after',
];
const IN_TRAIN = ['trains.planned', 'trains.written', 'batch.merged'];
/** Those that a run passes often. The rest wait for garbage, or for packs to merge. */
const IN_UPKEEP = ['gc.marked', 'gc.swept', 'repack.beforePack', 'repack.afterPack'];

/** Past the deadline of every push that was under way, so that gateways refuse whichever they can. */
const PAST_DEADLINE_MS = (WAIT_SECONDS + 1.5) * 1000;

function killAtOneOf(failpoints: string[]): Fault {
  return async (cluster, random) => {
    const failpoint = random.pick(failpoints);
    await cluster.strikeAt(failpoint, 'kill');
    await cluster.replaceDeadWorker();
    return failpoint;
  };
}

async function freezeAll(cluster: Cluster, failpoint: string): Promise<void> {
  await cluster.strikeAt(failpoint, 'freeze');
  for (const worker of cluster.workers) worker.freeze();
  await thawAfter(cluster, PAST_DEADLINE_MS);
}

async function thawAfter(cluster: Cluster, ms: number): Promise<void> {
  await sleep(ms);
  for (const worker of cluster.workers) worker.thaw();
}

const WORKER_FAULTS = {
  'kill-worker': async (cluster, random) => {
    await random.pick(cluster.workers).kill();
    await cluster.replaceDeadWorker();
  },
  'kill-worker-in-push': killAtOneOf(IN_PUSH),
  'kill-worker-in-proposal': killAtOneOf(IN_PROPOSAL),
  'kill-worker-in-train': killAtOneOf(IN_TRAIN),
  'kill-worker-in-upkeep': killAtOneOf(IN_UPKEEP),
  // The other worker goes on. The longer freeze makes PostgreSQL end whatever transaction this one has open.
  'freeze-worker-at-step': async (cluster, random) => {
    const failpoint = random.pick([...IN_PUSH, ...IN_PROPOSAL]);
    const seconds = random.pick([2, 2, IDLE_TRANSACTION_SECONDS + 1]);
    await cluster.strikeAt(failpoint, 'freeze');
    await thawAfter(cluster, seconds * 1000);
    return `${failpoint} for ${seconds} s`;
  },
  // The root stands still meanwhile, so its CAS cannot stop the worker that wakes: only fencing can.
  'freeze-all-after-claim': (cluster) => freezeAll(cluster, 'claim.after'),
  // Here the worker is past the fence too, and only the lock keeps its rows from being refused.
  'freeze-all-in-round': (cluster) => freezeAll(cluster, 'land.objectsStored'),
} satisfies Record<string, Fault>;

const FRONT_FAULTS = {
  'kill-runner': async (cluster, random) => {
    const runner = await cluster.busyRunner();
    await sleep(random.between(0, 600));
    await runner.kill();
    await cluster.replaceDeadRunners();
  },
  // It loses its run to the other runner, and then reports on it all the same.
  'freeze-runner': async (cluster) => {
    const runner = await cluster.busyRunner();
    runner.freeze();
    await sleep((SILENCE_SECONDS + 1.5) * 1000);
    runner.thaw();
  },
  'kill-gateway': (cluster, random) => cluster.killGateway(random.pick([...cluster.gateways.keys()])),
} satisfies Record<string, Fault>;

const SERVICE_FAULTS = {
  'kill-postgres': (cluster) => cluster.killService('postgres'),
  // No connection is closed. Afterwards the old ones carry on late, or stay dead for good, as after a failover.
  'silence-postgres': async ({ network }, random) => {
    const seconds = random.pick([2, SILENCE_SECONDS + 2]);
    const ending = random.pick(['resume', 'abandon'] as const);
    network.silence();
    await sleep(seconds * 1000);
    network[ending]();
    return `for ${seconds} s, then ${ending}`;
  },
  'kill-temporal': (cluster) => cluster.killService('temporal'),
} satisfies Record<string, Fault>;

export const FAULTS = { ...WORKER_FAULTS, ...FRONT_FAULTS, ...SERVICE_FAULTS };
export type FaultName = keyof typeof FAULTS;
export const FAULT_NAMES = Object.keys(FAULTS) as FaultName[];

/** Deals the kinds like cards, so that each comes once before any comes again. */
function deal(kinds: FaultName[], count: number, random: Random): FaultName[] {
  const dealt: FaultName[] = [];
  for (let deck: FaultName[] = []; dealt.length < count;) {
    if (deck.length === 0) deck = [...kinds];
    dealt.push(...deck.splice(random.between(0, deck.length - 1), 1));
  }
  return dealt;
}

/** The faults to strike at once, in order. Those that come together are each of another part of the cluster. */
export function dealStrikes(kinds: FaultName[], count: number, together: boolean, random: Random): FaultName[][] {
  const parts = together ? [WORKER_FAULTS, FRONT_FAULTS, SERVICE_FAULTS] : [FAULTS];
  const decks = parts.map((part) => kinds.filter((kind) => kind in part)).filter((deck) => deck.length > 0);
  const hands = decks.map((deck, n) => deal(deck, Math.ceil((count - n) / decks.length), random));
  return (hands[0] ?? []).map((_, turn) => hands.flatMap((hand) => hand[turn] ?? []));
}
