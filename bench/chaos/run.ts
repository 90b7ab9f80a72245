import { writeFileSync } from 'node:fs';
import { cp, mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../runtime/files';
import { startHttpBackend } from '../peers/baseline';
import { Random, run, scratch, until } from '../support';
import { Agents, DIRECTORIES } from './agents';
import { BRANCHED, Branches } from './branches';
import { check, type Push } from './checker';
import { Cluster, WAIT_SECONDS } from './cluster';
import { dealStrikes, FAULTS, type FaultName } from './faults';
import { Movers } from './movers';
import { buildWithout, type Guard } from './mutants';
import { Reviser } from './reviser';
import { checkTrains } from './train-checker';
import { FOOTPRINT, Trains } from './trains';
import { Upkeep } from './upkeep';

export interface Plan {
  seed: string;
  faults: number;
  only: FaultName[];
  together: boolean;
  /** In seconds. */
  rest: number;
  minutes?: number;
  without: Guard[];
  logs?: string;
}

export interface Report {
  seed: string;
  without: Guard[];
  seconds: number;
  faults: Record<string, number>;
  /** By what the agent was told. */
  pushes: Record<string, number>;
  /** Pushes in the root's history, by the ref that they were sent to. */
  landed: Record<string, number>;
  /** Acknowledged pushes to other branches, by the ref that they were sent to. */
  branches: Record<string, number>;
  /** Changes that landed through the train, by how they were tested. */
  trains: Record<string, number>;
  /** Moves, pushes through their redirects, and imports that were acknowledged. */
  moves: Record<string, number>;
  /** Collections and repacks that finished while the agents pushed. */
  upkeep: Record<string, number>;
  /** Proposals whose amend was acknowledged, and whose revisions were checked. */
  amended: number;
  problems: { kind: string; detail: string }[];
}

const RECOVERY_MS = 90_000;
const ANSWER_MS = 90_000;
const LONGEST_GAP_MS = 2000;

export async function runChaos(plan: Plan, say: (line: string) => void): Promise<Report> {
  const { seed, without } = plan;
  const random = new Random(seed);
  const mirror = await startHttpBackend();
  const cluster = new Cluster(
    without.length > 0 ? buildWithout(without) : undefined,
    mirror.url,
    BRANCHED,
    plan.together,
  );
  const branches = new Branches(cluster);
  const trains = new Trains(cluster);
  const agents = new Agents(cluster, trains, plan.rest * 1000);
  const problems: Report['problems'] = [];
  const struck: FaultName[] = [];
  await cluster.start();
  await agents.start(random);
  const reviser = new Reviser(cluster);
  await agents.startRevising(reviser, random.fork('reviser'));
  await branches.start(random);
  const movers = new Movers(cluster);
  await movers.start();
  const upkeep = new Upkeep(cluster);
  const loops = [agents, branches, movers, upkeep];
  try {
    for (const names of dealStrikes(plan.only, plan.faults, plan.together, random.fork('deal'))) {
      if (process.uptime() > 60 * (plan.minutes ?? Infinity)) break;
      const startedAt = performance.now();
      const what = await strike(cluster, names, random.fork(struck.push(...names)));
      await recover(cluster, agents);
      const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
      say(`${struck.length}/${plan.faults} ${what}: landing again after ${seconds} s`);
    }
    await comeToRest(cluster, trains, loops);
  } catch (error) {
    problems.push({
      kind: 'no recovery',
      detail: `after fault ${struck.length}, ${struck.at(-1)}: ${messageOf(error)}`,
    });
    for (const loop of loops) void loop.stop();
  }

  const { pushes, sightings } = agents;
  const directories = ['/', ...DIRECTORIES, ...FOOTPRINT];
  const urls = Object.fromEntries(directories.map((path) => [path, cluster.trunkline.gitUrl(path)]));
  const findings = await check({ pushes, sightings, urls }, scratch('checker'));
  const ridden = await checkTrains(trains.evidence(), agents, findings.root);
  problems.push(...findings.problems, ...ridden.problems, ...(await reviser.problems()), ...(await branches.check()));
  problems.push(...(await movers.check(findings.root)), ...(await ownComplaints(cluster)));
  if (plan.logs) await saveLogs(cluster, pushes, plan.logs);
  const landed = new Set(findings.landed);
  const told = (push: Push): string =>
    push.outcome === 'unknown'
      ? `unknown, and ${landed.has(push) ? 'landed' : 'did not land'}`
      : [push.outcome, push.code].filter(Boolean).join(': ');
  return {
    seed,
    without,
    seconds: Math.round(process.uptime()),
    faults: tally(struck),
    pushes: tally(pushes.map(told)),
    landed: tally(findings.landed.map(({ ref }) => ref)),
    branches: tally(branches.pushes.filter(({ outcome }) => outcome === 'acknowledged').map(({ ref }) => ref)),
    trains: ridden.landed,
    moves: movers.done,
    upkeep: upkeep.done,
    amended: reviser.revised.length,
    problems,
  };
}

/** All but the first come a little later, while the cluster is dealing with that. Says what was struck. */
async function strike(cluster: Cluster, names: FaultName[], random: Random): Promise<string> {
  const struck = names.map(async (name, n) => {
    const own = random.fork(name);
    if (n > 0) await sleep(own.between(0, LONGEST_GAP_MS));
    const chosen = await FAULTS[name](cluster, own);
    return chosen ? `${name} (${chosen})` : name;
  });
  return (await Promise.all(struck)).join(', ');
}

/** Waits for a push that begins from now on to be acknowledged. */
async function recover(cluster: Cluster, { pushes }: Agents): Promise<void> {
  const healedAt = performance.now();
  const isFresh = ({ startedAt }: Push): boolean => startedAt > healedAt;
  const landsAgain = async (): Promise<boolean> => {
    // Only a build that lacks a guard stops its queue. The run goes on as an operator would, and reports it at the end.
    if (pushes.at(-1)?.code === 'QUEUE_STOPPED') await cluster.trunkline.api('POST', '/queue/clear-hard-stop');
    return pushes.some((push) => isFresh(push) && push.outcome === 'acknowledged');
  };
  await until('a push lands again', landsAgain, RECOVERY_MS);
  const [dead] = cluster.casualties();
  if (dead) throw new Error(`a process died by itself:\n${dead.output.slice(-2000)}`);
}

/** Waits until the root has stood still for longer than any push may wait, so that a late landing is seen too. */
async function comeToRest({ trunkline }: Cluster, trains: Trains, loops: { stop(): Promise<void> }[]): Promise<void> {
  let stopped = false;
  void Promise.all(loops.map((loop) => loop.stop())).then(() => (stopped = true));
  await until('every request has its answer', () => stopped, ANSWER_MS);
  await until('the train is empty', () => trains.areEmpty(), ANSWER_MS);
  const root = (): Promise<string> => run('git', ['ls-remote', trunkline.gitUrl('/'), 'refs/heads/main']);
  await until('the root stands still', async () => (await root()) === (await sleep(WAIT_SECONDS * 1000).then(root)));
}

/** What the server says against itself. Nobody wrote round the queue, so neither of these may happen. */
async function ownComplaints({ trunkline }: Cluster): Promise<Report['problems']> {
  const stops = trunkline.processes.flatMap(({ output }) => output.match(/the queue has stopped/g) ?? []).length;
  const { problems } = await trunkline.api<{ problems: unknown[] }>('POST', '/verify');
  return [
    ...(stops > 0 ? [{ kind: 'hard stop', detail: `the root check stopped the queue ${stops} times` }] : []),
    ...problems.map((problem) => ({ kind: 'verify', detail: JSON.stringify(problem) })),
  ];
}

async function saveLogs({ trunkline }: Cluster, pushes: Push[], directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  for (const { logFile } of trunkline.processes) await cp(logFile, join(directory, basename(logFile)));
  writeFileSync(join(directory, 'pushes.jsonl'), pushes.map((push) => `${JSON.stringify(push)}\n`).join(''));
}

function tally(names: string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
