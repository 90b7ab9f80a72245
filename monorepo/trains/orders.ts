import type { Oid } from '../../core/oid';
import { inOwnName } from '../../core/provenance';
import type { Check } from '../../core/trains/checks';
import type { Plan, WantedRun } from '../../core/trains/planner';
import { lockProposals } from '../../db/proposals/proposals';
import type { Tx } from '../../db/sql';
import { markEarlyRunGiven, noteTrainNews } from '../../db/trains/riders';
import {
  deleteUntriedRuns,
  linkRuns,
  lockRun,
  queueRun,
  RUNS_TOPIC,
  type LiveRun,
  type NewRun,
} from '../../db/trains/runs';
import { encodeCommit } from '../../git/commit';
import { Drafts } from '../../git/object';
import type { Monorepo } from '../monorepo';
import type { Passenger, Predictor } from './predict';
import type { Platform } from './report';
import { moveRun } from './runs';

/** An outside CI is to attest a check on a rider's predicted tree, which this commit has. */
export interface Asked {
  rider: number;
  check: Check;
  tree: Oid;
  commit: Oid;
}

/** The difference between the runs that a plan wants and those that there are. */
export interface Orders {
  /** The trees that new runs and requests to issuers need stored, and their commits. */
  subjects: Oid[];
  commits: Drafts;
  asked: Asked[];
  /** Gives each rider's runs by check, and the runs that it cancelled. */
  write(tx: Tx): Promise<{ runIds: Map<number, Record<string, number>>; stopped: number[] }>;
}

interface Wanted extends Omit<WantedRun, 'check'> {
  check: Check;
  rank: number | null;
  earlyFor: string | null;
}

/** How many proposals get their early run in one pass, so that the riders' next plan is not kept waiting. */
const EARLY_PER_PASS = 16;

const keyOf = (digest: string | undefined, { subject, before }: Pick<LiveRun, 'subject' | 'before'>): string =>
  [digest, subject, before].join(' ');

export async function orderRuns(repo: Monorepo, predictor: Predictor, platform: Platform, plan: Plan): Promise<Orders> {
  const { riders, checks, live } = platform;
  const byId = new Map(riders.map((rider) => [rider.id, rider]));
  const early = await chooseEarlyRuns(predictor, platform);
  const wanted: Wanted[] = [
    ...plan.runs.map((run) => {
      const rank = byId.get(run.riders.at(-1) ?? 0)?.place ?? null;
      return { ...run, check: checks.get(run.check) as Check, rank, earlyFor: null };
    }),
    ...early.runs,
  ];
  const [commits, subjects] = [new Drafts(repo.store), [] as Oid[]];
  const commitOf = (tree: Oid, parents: Oid[] = []): Oid => {
    subjects.push(tree);
    return commits.add('commit', encodeCommit({ ...inOwnName(0, 'A tree to check'), tree, parents }));
  };

  const ids = new Map(live.map((run) => [keyOf(run.digest, run), run.id]));
  const fresh = new Map<string, NewRun>();
  const asked: Asked[] = [];
  for (const { check, subject, before, riders: tested, rank, earlyFor } of wanted) {
    const key = keyOf(check.run?.digest, { subject, before });
    const rider = tested.at(-1) ?? 0;
    if (!check.run) asked.push({ rider, check, tree: subject, commit: commitOf(subject) });
    if (!check.run || ids.has(key) || fresh.has(key)) continue;
    const commit = commitOf(subject, before ? [commitOf(before)] : []);
    fresh.set(key, { ...check.run, subject, before, commit, retries: check.rule.retries ?? 0, rank, earlyFor });
  }

  const write: Orders['write'] = async (tx) => {
    // In the order in which a round locks them, and before any run.
    await lockProposals(
      tx,
      riders.filter(({ id, standing }) => standing ?? plan.standings.has(id)).map(({ id }) => id),
    );
    const stopped = await dropUnwanted(repo, tx, platform, plan, wanted);
    await Promise.all([...fresh].map(async ([key, run]) => ids.set(key, await queueRun(tx, run))));
    const runIds = new Map<number, Record<string, number>>();
    const links = wanted.flatMap(({ check, riders: proposals, rank, ...run }) => {
      const id = ids.get(keyOf(check.run?.digest, run));
      if (id === undefined) return [];
      for (const rider of proposals) runIds.set(rider, { ...runIds.get(rider), [check.id]: id });
      return [{ id, rank, proposals }];
    });
    await Promise.all([
      linkRuns(tx, [...links, ...early.known]),
      early.given.length > 0 && markEarlyRunGiven(tx, early.given),
      early.given.length === EARLY_PER_PASS && noteTrainNews(tx),
      fresh.size > 0 && repo.notifier.tellAll(tx, [RUNS_TOPIC]),
    ]);
    return { runIds, stopped };
  };
  return { subjects, commits, asked, write };
}

/** Cancels the runs that nobody needs. One that has only been taken into a larger batch, untried, leaves no trace. */
async function dropUnwanted(
  repo: Monorepo,
  tx: Tx,
  platform: Platform,
  plan: Plan,
  wanted: Wanted[],
): Promise<number[]> {
  const keys = new Set(wanted.map((run) => keyOf(run.check.run?.digest, run)));
  const digests = new Set([...platform.checks.values()].map(({ run }) => run?.digest));
  const waiting = new Set(platform.unboarded.map(({ operationId }) => operationId));
  const unwanted = platform.live.filter(
    (run) =>
      !keys.has(keyOf(run.digest, run)) &&
      !run.isRetried &&
      !(waiting.has(run.earlyFor ?? '') && digests.has(run.digest)),
  );
  const predicted = new Set(
    [...plan.standings.values()].flatMap((one) => (one.state === 'testing' ? Object.values(one.subjects) : [])),
  );
  const absorbed = unwanted.filter((run) => run.try === 0 && predicted.has(run.subject) && digests.has(run.digest));
  // A runner has taken one of them meanwhile, and the next plan builds on that.
  const isOutdated =
    absorbed.length > 0 &&
    (await deleteUntriedRuns(
      tx,
      absorbed.map(({ id }) => id),
    )) < absorbed.length;
  if (isOutdated) await noteTrainNews(tx);

  const stopped: number[] = [];
  for (const { id } of unwanted.filter((run) => !absorbed.includes(run))) {
    const run = await lockRun(tx, id);
    if (!run || run.finishedAt || run.isRetried) continue;
    await moveRun(repo, tx, run, { ...run, state: 'cancelled', reason: 'no rider needs it any more' });
    if (run.try > 0) stopped.push(id);
  }
  return stopped;
}

interface Early {
  runs: Wanted[];
  /** Runs that there are already for those trees. */
  known: { id: number; rank: null; proposals: number[] }[];
  given: string[];
}

/** A proposal that waits for a review is tested once on today's main. Each check has a window of such runs too. */
async function chooseEarlyRuns(predictor: Predictor, { unboarded, live }: Platform): Promise<Early> {
  const early: Early = { runs: [], known: [], given: [] };
  const taken = new Map<string, number>();
  const take = (id: string): unknown => taken.set(id, (taken.get(id) ?? 0) + 1);
  for (const { earlyFor, check, path } of live) if (earlyFor) take(check + path);

  for (const waiting of unboarded) {
    const rider: Passenger = { ...waiting, checks: waiting.checks.filter(({ run }) => run) };
    if (early.given.length === EARLY_PER_PASS) break;
    if (rider.early !== 'due' || rider.checks.some(({ id, window }) => (taken.get(id) ?? 0) >= window)) continue;
    early.given.push(rider.operationId);
    const predicted = await predictor.predict({ root: await predictor.startOf(rider), rider, ahead: [] });
    for (const [index, { subject, results, ...step }] of ('steps' in predicted ? predicted.steps : []).entries()) {
      const check = rider.checks[index] as Check;
      const before = check.incremental ? step.before : null;
      const id = results.find((result) => result.before === before)?.runId;
      if (id === undefined) take(check.id);
      if (id === undefined)
        early.runs.push({ check, subject, before, riders: [rider.id], rank: null, earlyFor: rider.operationId });
      else early.known.push({ id, rank: null, proposals: [rider.id] });
    }
  }
  return early;
}
