import type { Item } from '../../core/api';
import { failedCheck, passed, type Check as HealthCheck } from '../../core/health';
import { covers, overlaps, type RepoPath } from '../../core/paths';
import type { Missing } from '../../core/policy/ruling';
import { isLimited, readsAll } from '../../core/scopes';
import { counted } from '../../core/text';
import { checksOf, directoryOf, type Check } from '../../core/trains/checks';
import type { LineRules } from '../../core/trains/line';
import { parentsFirst } from '../../core/trains/planner';
import { START_A_RUNNER } from '../../core/trains/runs';
import { reasonOf } from '../../core/trains/standing';
import { findCurrentPolicies, findPoliciesAround } from '../../db/policy';
import { transaction } from '../../db/pool';
import { findReadProposals } from '../../db/scopes';
import { run, sql } from '../../db/sql';
import { countRiders, findTitles, listRiders, readTrainState, type TrainState } from '../../db/trains/riders';
import { findLiveRunners, findLiveRuns, findOutcomes, type LiveRun, type Runner } from '../../db/trains/runs';
import { gauge } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import type { Reading } from '../scopes/sight';
import { byBranch, type Passenger } from './predict';

const gauges = {
  riders: gauge('train_riders', 'Proposals that have boarded a train'),
  queued: gauge('runs_queued', 'Runs that wait for a runner'),
  running: gauge('runs_running', 'Runs that a runner has'),
  jobs: gauge('runner_jobs', 'How many runs the live runners can have at once'),
};

/** All that a plan is made from, as it stood at one moment. */
export interface Platform extends TrainState {
  /** In the order of boarding. */
  riders: Passenger[];
  /** Those that wait for a review, and are due an early run or have had it. */
  unboarded: Passenger[];
  /** Their checks, by id. */
  checks: Map<string, Check & LineRules>;
  live: LiveRun[];
  runners: Runner[];
}

const liveRunners = ({ db, settings }: Monorepo): Promise<Runner[]> =>
  findLiveRunners(db, settings.runs.silenceSeconds);

function runnersFor(runners: Runner[], path: RepoPath): Runner[] {
  return runners.filter(({ paths }) => paths.some((scope) => covers(scope, path)));
}

function jobsFor(runners: Runner[], path: RepoPath): number {
  return runnersFor(runners, path).reduce((sum, { jobs }) => sum + jobs, 0);
}

function withRunners(check: Check, runners: Runner[]): Check & LineRules {
  const own = check.run ? runnersFor(runners, check.policy.path) : [];
  return { ...check, jobs: jobsFor(own, check.policy.path), pool: own.map(({ id }) => id).join() };
}

export function readPlatform({ db, settings }: Monorepo): Promise<Platform> {
  return transaction(db, async (tx) => {
    const [, state, rows, live, runners] = await Promise.all([
      run(tx, sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY`),
      readTrainState(tx),
      listRiders(tx),
      findLiveRuns(tx),
      findLiveRunners(tx, settings.runs.silenceSeconds),
    ]);
    const policies = await findCurrentPolicies(tx, [...new Set(rows.flatMap((row) => row.checks))].map(directoryOf));
    const trains = policies.flatMap(checksOf).filter(({ hasTrain }) => hasTrain);
    const checks = new Map(trains.map((check) => [check.id, withRunners(check, runners)]));
    // A check that its policy no longer has drops out here, and the round then judges by the policy as it is.
    const all = rows.map((row) => ({
      ...row,
      id: row.proposalId,
      checks: row.checks.flatMap((id) => checks.get(id) ?? []),
    }));
    const [riders, unboarded] = [all.filter(({ place }) => place !== null), all.filter(({ place }) => place === null)];
    return { ...state, riders, unboarded, checks, live, runners };
  });
}

type Train = Omit<Item<'GET /trains'>, 'riders'> & {
  riders: (Omit<Item<'GET /trains'>['riders'][number], 'since'> & { since: Date })[];
};

/** The trains whose footprints lie at, above or below a directory, as the planner last left them. */
export async function describeTrains(repo: Reading, directory: RepoPath): Promise<Train[]> {
  const [policies, platform] = await Promise.all([findPoliciesAround(repo.db, [directory]), readPlatform(repo)]);
  const ids = platform.riders.map(({ id }) => id);
  const shown =
    isLimited(repo.reader) && new Set((await findReadProposals(repo.db, repo.reader, ids)).map(({ id }) => id));
  const riders = parentsFirst(platform.riders).filter(({ id }) => !shown || shown.has(id));
  const subjectsOf = ({ standing }: Passenger): Record<string, string> =>
    standing && 'subjects' in standing ? standing.subjects : {};
  const [titles, outcomes] = await Promise.all([
    findTitles(
      repo.db,
      riders.map(({ id }) => id),
    ),
    findOutcomes(
      repo.db,
      riders.flatMap((rider) => Object.values(subjectsOf(rider))),
    ),
  ]);
  const named = new Map(titles.map(({ id, title, owner }) => [id, { title, owner }]));

  const describe = (check: Check, rider: Passenger, index: number): Train['riders'][number] => {
    const { id: proposalId, standing, since } = rider;
    const subject = subjectsOf(rider)[check.id] ?? null;
    const awaited = outcomes.find(({ id }) => id === standing?.runs[check.id]);
    const own = outcomes.find((one) => one.subject === subject && one.digest === check.run?.digest);
    return {
      ...{ position: index + 1, proposalId, title: '', owner: '', ...named.get(proposalId), subject, since },
      state: standing?.state ?? 'waiting',
      reason: reasonOf(check.id, standing),
      conflictsWith: standing?.state === 'conflict' ? standing.conflictsWith : null,
      run: awaited ?? own ?? null,
    };
  };
  return policies
    .flatMap(checksOf)
    .filter(({ footprint }) => readsAll(repo.reader, footprint))
    .filter(({ hasTrain, footprint }) => hasTrain && footprint.some((path) => overlaps(path, directory)))
    .flatMap((check) => {
      const { policy, rule, footprint, window, batch } = check;
      const jobs = check.run ? jobsFor(platform.runners, policy.path) : null;
      const aboard = riders.filter(({ checks }) => checks.some(({ id }) => id === check.id));
      return byBranch(aboard).map((line) => ({
        branch: line[0]?.branch ? { path: line[0].branch.path, name: line[0].branch.name } : null,
        ...{ check: rule.name, path: policy.path, footprint, window, batch, jobs },
        hint: jobs === 0 ? START_A_RUNNER : undefined,
        riders: line.map((rider, index) => describe(check, rider, index)),
      }));
    });
}

/** Says so wherever a proposal waits for a check that no runner is there to run. */
export async function withRunnerAdvice<P extends { missing: Missing[] }>(repo: Monorepo, proposals: P[]): Promise<P[]> {
  const isRun = ({ train }: Missing): boolean => train?.by === 'runner';
  if (!proposals.some(({ missing }) => missing.some(isRun))) return proposals;
  const runners = await liveRunners(repo);
  const advise = (item: Missing): Missing =>
    isRun(item) && jobsFor(runners, item.path) === 0
      ? { ...item, message: `${item.message}. No runner is at work there`, hint: START_A_RUNNER }
      : item;
  return proposals.map((proposal) => ({ ...proposal, missing: proposal.missing.map(advise) }));
}

/** For `doctor`. Pushes elsewhere still land, so this is no part of readiness. */
export async function diagnoseRunners(repo: Monorepo): Promise<HealthCheck[]> {
  const [runners, live] = await Promise.all([liveRunners(repo), findLiveRuns(repo.db)]);
  const stranded = live.filter(({ path }) => jobsFor(runners, path) === 0);
  if (stranded[0]) {
    const detail = `no runner is at work for ${stranded[0].path}, which leaves ${counted(stranded.length, 'run')} waiting`;
    return [failedCheck('runners', detail, `Start one, with a token that has the runner role: ${START_A_RUNNER}`)];
  }
  const listed = runners.map(({ name, jobs }) => `${name} (${counted(jobs, 'job')})`).join(', ');
  return runners.length > 0 ? [passed('runners', listed)] : [];
}

/** Call it before metrics are read. */
export async function measureTrains(repo: Monorepo): Promise<void> {
  const [runners, live, riders] = await Promise.all([liveRunners(repo), findLiveRuns(repo.db), countRiders(repo.db)]);
  gauges.riders.set(riders);
  gauges.queued.set(live.filter(({ state }) => state === 'queued').length);
  gauges.running.set(live.filter(({ state }) => state === 'running').length);
  gauges.jobs.set(runners.reduce((sum, { jobs }) => sum + jobs, 0));
}
