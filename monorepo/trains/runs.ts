import { deny, type Requester } from '../../core/access';
import { isRefusal, type Refusal } from '../../core/refusal';
import { afterTry, noSuchRun, type RunProgress, type TryEnd } from '../../core/trains/runs';
import { SERVER_ACTOR } from '../../db/journal';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { noteTrainNews, pokeTrains } from '../../db/trains/riders';
import {
  claimRun,
  findSilentRuns,
  lockRun,
  noteHeartbeat,
  noteRunner,
  RUNS_TOPIC,
  runTopic,
  logTopic,
  saveProgress,
  type RunRow,
} from '../../db/trains/runs';
import { failpoint } from '../../runtime/failpoints';
import { counter, histogram } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { wakeWorkflows } from '../operations/conclude';
import { writeNews } from '../operations/news';

const MINUTES = [1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600];
const tries = counter('run_tries_total', 'Tries that ended, by the state that they left their run in', ['state']);
const tryTime = histogram('run_seconds', 'From a runner taking a run to the end of that try', MINUTES);
const waitTime = histogram('run_wait_seconds', "From a run's making to its first try", MINUTES);

/** The runner ends a command at its timeout. Only if it has not, this much later, does the server. */
const TIMEOUT_GRACE_SECONDS = 10;
/** A queued run's workflow is signalled when it is taken. This timer is only for a signal that was lost. */
const QUEUED_WAIT_MS = 600_000;

export interface Poll {
  waitSeconds: number;
  signal: AbortSignal;
}

/** Looks until `look` finds something: whenever there is news on a topic, and often enough to show that we are alive. */
export async function poll<T>(
  { notifier, settings }: Monorepo,
  topic: string,
  { waitSeconds, signal }: Poll,
  look: () => Promise<T | undefined>,
): Promise<T | undefined> {
  const until = Date.now() + waitSeconds * 1000;
  const watch = notifier.watch(topic);
  const ring = (): void => watch.ring();
  signal.addEventListener('abort', ring);
  try {
    for (let found = await look(); ; found = await look()) {
      if (found !== undefined || signal.aborted || Date.now() >= until) return found;
      const hadNews = await watch.next(Math.min(until - Date.now(), (settings.runs.silenceSeconds * 1000) / 3));
      if (signal.aborted || (!hadNews && Date.now() >= until)) return undefined;
    }
  } finally {
    signal.removeEventListener('abort', ring);
    watch.close();
  }
}

/** Gives a runner the next run of a check within its paths, and starts the workflow that watches over it. */
export async function takeRun(
  repo: Monorepo,
  runner: Requester,
  { runner: id, name, jobs }: { runner: string; name: string; jobs: number },
  waiting: Poll,
): Promise<RunRow | undefined> {
  const { db, settings } = repo;
  const { name: token, paths } = runner;
  const run = await poll(repo, RUNS_TOPIC, waiting, async () => {
    // More runners mean smaller batches.
    if (await noteRunner(db, { id, name, token, paths, jobs }, settings.runs.silenceSeconds)) await pokeTrains(db);
    return transaction(db, async (tx) => {
      const claimed = await claimRun(tx, runner, id);
      if (claimed) await announce(tx, 'run.started', token, claimed);
      return claimed;
    });
  });
  if (!run) return undefined;
  await failpoint('run.claimed');
  if (run.try === 1) waitTime.observe((Number(run.startedAt) - Number(run.createdAt)) / 1000);
  // If this fails, the reaper watches over the run instead.
  repo.workflows
    .watchRun(run)
    .catch((err: unknown) => repo.log.warn({ err, runId: run.id }, 'cannot start the workflow'));
  if (waiting.signal.aborted) await endTry(repo, run.id, (now) => now.try === run.try && { outcome: 'released' });
  return run;
}

/** Gives whether the runner should stop, as soon as it should, or false when the wait is over. */
export async function keepTry(
  repo: Monorepo,
  { name }: Requester,
  id: number,
  heard: { try: number; began: boolean },
  waiting: Poll,
): Promise<boolean> {
  const look = async (): Promise<true | undefined> =>
    (await noteHeartbeat(repo.db, id, name, heard)) ? undefined : true;
  return (await poll(repo, runTopic(id), waiting, look)) ?? false;
}

/** Whether this is the present try, and this token's. Any other word is late or repeated, and counts for nothing. */
export function holdsTry(run: RunRow, { name }: Requester, tryNumber: number): boolean {
  return run.state === 'running' && run.try === tryNumber && run.runner === name;
}

export async function reportTry(
  repo: Monorepo,
  runner: Requester,
  id: number,
  end: TryEnd & { try: number },
): Promise<Refusal | undefined> {
  await failpoint('run.reported');
  const run = await endTry(
    repo,
    id,
    (now) => !deny(runner, 'runner', now.path) && holdsTry(now, runner, end.try) && end,
  );
  await failpoint('run.ended');
  if (isRefusal(run)) return run;
  wakeRun(repo, id);
  return deny(runner, 'runner', run.path);
}

type Locked = NonNullable<Awaited<ReturnType<typeof lockRun>>>;

/** Ends a run's present try, if `judge` says how. Gives the run as it is then. */
async function endTry(repo: Monorepo, id: number, judge: (run: Locked) => TryEnd | false): Promise<Locked | Refusal> {
  const { run, next } = await transaction(repo.db, async (tx) => {
    const run = await lockRun(tx, id);
    const end = run?.state === 'running' && judge(run);
    if (!run || !end) return { run };
    const next = afterTry(run, end, repo.settings.runs.lostTries);
    await Promise.all([moveRun(repo, tx, run, next, run.runner ?? SERVER_ACTOR), noteTrainNews(tx)]);
    return { run, next };
  });
  if (!run) return noSuchRun(id);
  if (!next) return run;
  tries.inc({ state: next.state });
  tryTime.observe((Date.now() - Number(run.startedAt)) / 1000);
  // No train leads to a proposal that has an early run, so its own integration looks at the result.
  if (run.earlyFor && next.state !== 'queued') wakeWorkflows(repo, [run.earlyFor]);
  return { ...run, ...next };
}

/** Changes the state of a run whose row the caller holds, and tells whoever waits for that. */
export async function moveRun(
  { notifier }: Monorepo,
  tx: Tx,
  run: RunRow,
  next: RunProgress & { isRetried?: boolean },
  actor = SERVER_ACTOR,
): Promise<void> {
  const type = next.state === 'queued' || next.state === 'running' ? 'run.requeued' : (`run.${next.state}` as const);
  await Promise.all([
    saveProgress(tx, run.id, next),
    announce(tx, type, actor, { ...run, ...next }),
    notifier.tellAll(tx, [runTopic(run.id), logTopic(run.id), ...(next.state === 'queued' ? [RUNS_TOPIC] : [])]),
  ]);
}

function announce(
  tx: Tx,
  type: `run.${'started' | 'requeued' | 'passed' | 'failed' | 'cancelled'}`,
  actor: string,
  run: RunRow,
): Promise<void> {
  const { id: runId, path, check, subject, exitCode, reason } = run;
  const data = { runId, check, subject, try: run.try, exitCode, reason, flaky: isFlaky(run) };
  return writeNews(tx, { type, actor, path, data });
}

export function isFlaky({ state, failures }: RunRow): boolean {
  return state === 'passed' && failures > 0;
}

/** Tells a run's workflow to look again, without waiting. It has a timer too. */
export function wakeRun(repo: Monorepo, id: number): void {
  wakeWorkflows(repo, [repo.workflows.idOfRun(id)]);
}

/**
 * One look by a run's workflow. It takes the run from a runner that has fallen silent, and fails one that goes on past
 * its timeout. Gives how long to sleep, or null once the run has ended.
 */
export async function superviseRun(repo: Monorepo, id: number): Promise<number | null> {
  const { silenceSeconds } = repo.settings.runs;
  const run = await endTry(repo, id, ({ silentSeconds, ranSeconds, definition }) => {
    if (ranSeconds > definition.timeoutSeconds + TIMEOUT_GRACE_SECONDS) return { outcome: 'timeout' };
    return silentSeconds >= silenceSeconds && { outcome: 'lost', reason: 'its runner fell silent' };
  });
  if (isRefusal(run) || (run.state !== 'queued' && run.state !== 'running')) return null;
  return run.state === 'queued' ? QUEUED_WAIT_MS : Math.ceil((silenceSeconds - run.silentSeconds) * 1000);
}

/** For the reaper: does the work of workflows that Temporal has lost, and has the trains planned afresh. */
export async function reapRuns(repo: Monorepo): Promise<void> {
  for (const id of await findSilentRuns(repo.db, repo.settings.runs.silenceSeconds)) await superviseRun(repo, id);
  await pokeTrains(repo.db);
}
