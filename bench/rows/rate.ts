import { setTimeout as sleep } from 'node:timers/promises';
import { fileName, projectPath } from '../load/fixtures';
import { marksOf, ownDirectory, Pusher, refusalsOf, whilePushing, type Assignment } from '../load/pusher';
import { alternate, median, spread, sum, type Spread } from '../measure/samples';
import { CLIENTS, cpuUsage, difference, shareOf, whole, type Usage } from '../measure/usage';
import { checkLanded, type Peer } from '../peers/peer';
import { milliseconds, rounded, usageTable, type Figure, type Result, type Table } from '../report/result';
import type { Window } from '../sizes';
import type { Arena } from './arena';

interface Round {
  perSecond: number;
  tookMs: number[];
  cpuMs: Usage;
}

export interface Side {
  peer: string;
  perSecond: number;
  rounds: number[];
  landed: number;
  refused: number;
  tookMs: Spread;
  cpuMs: Usage;
}

type Assign = (index: number) => Assignment;

function runRound(peer: Peer, pushers: Pusher[], { rampMs, countedMs }: Window): Promise<Round> {
  const clients = pushers.map(({ shell }) => shell.pid);
  return whilePushing(pushers, async (landings) => {
    await sleep(rampMs);
    const [cpuBefore, uncounted, startedAt] = [cpuUsage(peer.pid, clients), landings.length, performance.now()];
    await sleep(countedMs);
    const tookMs = landings.slice(uncounted).map((landing) => landing.tookMs);
    const perSecond = (1000 * tookMs.length) / (performance.now() - startedAt);
    return { perSecond, tookMs, cpuMs: difference(cpuUsage(peer.pid, clients), cpuBefore) };
  });
}

async function sumUp(peer: Peer, pushers: Pusher[], rounds: Round[]): Promise<Side> {
  await checkLanded(peer, marksOf(pushers));
  const rates = rounds.map(({ perSecond }) => perSecond);
  const landed = sum(rounds.map(({ tookMs }) => tookMs.length));
  return {
    peer: peer.name,
    perSecond: median(rates),
    rounds: rates,
    landed,
    refused: refusalsOf(pushers).length,
    tookMs: spread(rounds.flatMap(({ tookMs }) => tookMs)),
    cpuMs: shareOf(
      rounds.map(({ cpuMs }) => cpuMs),
      landed,
    ),
  };
}

export async function race(
  { sizes, trunkline, rival }: Arena,
  agents: number,
  here: Assign,
  there: Assign,
): Promise<[Side, Side]> {
  const [ours, theirs] = [
    await Pusher.cloneMany(trunkline, agents, here),
    await Pusher.cloneMany(rival, agents, there),
  ];
  const window = sizes.window(agents);
  const [ourRounds, theirRounds] = await alternate(
    sizes.rounds,
    () => runRound(trunkline, ours, window),
    () => runRound(rival, theirs, window),
  );
  const [refusal] = refusalsOf(ours);
  if (refusal) console.error(`Trunkline refused a push:\n${refusal}`);
  return [await sumUp(trunkline, ours, ourRounds), await sumUp(rival, theirs, theirRounds)];
}

function describe(workload: string, [ours, theirs]: [Side, Side], atLeast?: number): Result & { tables: Table[] } {
  const ratio: Figure = {
    measure: `landings a second, ${workload}`,
    measured: rounded(ours.perSecond),
    against: `${rounded(theirs.perSecond)} on ${theirs.peer}`,
    value: ours.perSecond / theirs.perSecond,
    unit: '×',
  };
  const refused: Figure = { measure: 'pushes refused', value: ours.refused, unit: '', target: ['at most', 0] };
  const rounds: Table = {
    title: 'Landing under load',
    head: ['Workload', 'Server', 'Landings a second in each round', 'Counted', 'Time to land', 'Refused'],
    rows: [ours, theirs].map((side) => [
      workload,
      side.peer,
      side.rounds.map(rounded).join(', '),
      rounded(side.landed),
      milliseconds(side.tookMs),
      rounded(side.refused),
    ]),
  };
  return {
    figures: atLeast ? [{ ...ratio, target: ['at least', atLeast] }, refused] : [ratio],
    tables: [rounds],
    samples: { ours, theirs },
  };
}

function cpuFigure({ cpuMs }: Side): Figure {
  const theirs = cpuMs[CLIENTS] ?? NaN;
  const ours = whole(cpuMs) - theirs;
  return {
    measure: "the CPU of the server and its services for a landing, against that of the agents' git",
    measured: `${rounded(ours)} ms`,
    against: `${rounded(theirs)} ms`,
    value: ours / theirs,
    unit: '×',
    target: ['at most', 1.3],
  };
}

export async function ownDirectories(arena: Arena, agents: number, atLeast?: number): Promise<Result> {
  const sides = await race(arena, agents, ownDirectory, ownDirectory);
  const result = describe(agents === 1 ? '1 agent' : `${agents} agents`, sides, atLeast);
  const cpu = Object.fromEntries(sides.map(({ peer, cpuMs }) => [peer, cpuMs]));
  if (atLeast) result.tables.push(usageTable(`Milliseconds of CPU for each landing, ${agents} agents`, cpu));
  if (agents === 16) result.figures.push(cpuFigure(sides[0]));
  return { ...result, points: sides.map(({ peer, perSecond }) => ({ peer, agents, perSecond })) };
}

export async function oneDirectory(arena: Arena): Promise<Result> {
  const through = (ref: string) => (index: number) => ({ path: projectPath(0), file: fileName(index), ref });
  const sides = await race(arena, 16, through('refs/for/main'), through('main'));
  return describe('16 agents in one directory', sides, 10);
}
