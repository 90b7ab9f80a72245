import type { Requester } from '../../core/access';
import type { Oid } from '../../core/oid';
import { ROOT, type RepoPath } from '../../core/paths';
import { prefixesOf, type Reader } from '../../core/scopes';
import type { Definition } from '../../core/trains/checks';
import type { Run, RunProgress, RunState } from '../../core/trains/runs';
import { all, json, maybe, one, run, sql, type Db, type Tx } from '../sql';

/** The notifier's topics for a run that was queued, for a try that has ended, and for more of a run's log. */
export const RUNS_TOPIC = 'runs';
export const runTopic = (id: number): string => `run-${id}`;
export const logTopic = (id: number): string => `log-${id}`;

export interface RunRow extends Run {
  definition: Definition;
  digest: string;
  before: Oid | null;
  commit: Oid;
  rank: number | null;
  isRetried: boolean;
  earlyFor: string | null;
  landed: boolean;
  runner: string | null;
  runnerId: string | null;
  logBytes: number;
  logStart: number;
  logParts: number;
  logTail: string;
  createdAt: Date;
  startedAt: Date | null;
  finishedAt: Date | null;
}

export interface RunReport extends RunRow {
  proposals: number[];
}

export interface RunFilter {
  /** By default, one who reads everything. */
  reader?: Pick<Reader, 'readPaths'>;
  id?: number;
  proposal?: number;
  path?: RepoPath;
  check?: string;
  state?: RunState;
  before?: number;
}

/** Newest first. */
export function pageOfRuns(db: Db, filter: RunFilter, limit: number): Promise<RunReport[]> {
  const { reader = { readPaths: [ROOT] }, id, proposal, path, check, state, before } = filter;
  return all(
    db,
    sql`SELECT *, check_name AS check,
               (SELECT coalesce(json_agg(proposal_id ORDER BY proposal_id), '[]') FROM run_proposals WHERE run_id = id) AS proposals
        FROM (
          SELECT * FROM runs WHERE id = ANY (ARRAY(SELECT run_id FROM run_proposals WHERE proposal_id = ${proposal}))
          UNION ALL
          SELECT * FROM runs WHERE ${proposal}::bigint IS NULL AND id >= ${id ?? 0} AND id <= ${id ?? Number.MAX_SAFE_INTEGER}
        ) runs
        WHERE id < ${before ?? Number.MAX_SAFE_INTEGER} AND starts_with(path || '/', rtrim(${path ?? '/'}, '/') || '/')
          AND coalesce(check_name = ${check}, true) AND coalesce(state = ${state}, true)
          AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
        ORDER BY id DESC LIMIT ${limit}`,
  );
}

export async function findRun(db: Db, id: number): Promise<RunReport | undefined> {
  return (await pageOfRuns(db, { id }, 1))[0];
}

/** Every change to a run holds its row. `silentSeconds` and `ranSeconds` are up to its runner's last word. */
export function lockRun(
  tx: Tx,
  id: number,
): Promise<(RunRow & { silentSeconds: number; ranSeconds: number }) | undefined> {
  return maybe(
    tx,
    sql`SELECT *, check_name AS check, extract(epoch FROM clock_timestamp() - heard_at)::float8 AS silent_seconds,
               coalesce(extract(epoch FROM heard_at - began_at)::float8, 0) AS ran_seconds
        FROM runs WHERE id = ${id} FOR NO KEY UPDATE`,
  );
}

export type Outcome = Run &
  Pick<RunRow, 'digest' | 'before' | 'finishedAt' | 'logTail'> & { ageSeconds: number | null };

export function findOutcomes(db: Db, subjects: Oid[]): Promise<Outcome[]> {
  return all(
    db,
    sql`SELECT id, path, check_name AS check, subject, digest, before, state, try, retries, failures, losses, is_halted,
               exit_code, reason, finished_at, CASE WHEN state = 'failed' THEN log_tail ELSE '' END AS log_tail,
               extract(epoch FROM clock_timestamp() - finished_at)::float8 AS age_seconds
        FROM runs WHERE subject = ANY (${subjects})`,
  );
}

export type LiveRun = Pick<
  RunRow,
  'id' | 'path' | 'check' | 'digest' | 'subject' | 'before' | 'state' | 'try' | 'isRetried' | 'earlyFor'
>;

export function findLiveRuns(db: Db): Promise<LiveRun[]> {
  return all(
    db,
    sql`SELECT id, path, check_name AS check, digest, subject, before, state, try, is_retried, early_for
        FROM runs WHERE finished_at IS NULL`,
  );
}

export type NewRun = Pick<
  RunRow,
  'definition' | 'digest' | 'subject' | 'before' | 'commit' | 'retries' | 'rank' | 'earlyFor'
>;

/** Makes a run, or queues again the one that there is: it was cancelled, or its result no longer counts. */
export async function queueRun(tx: Tx, wanted: NewRun): Promise<number> {
  const { definition, digest, subject, before, commit, retries, rank, earlyFor } = wanted;
  const saved = await one<{ id: number }>(
    tx,
    sql`INSERT INTO runs (path, check_name, definition, digest, subject, before, commit, retries, rank, early_for)
        VALUES (${definition.path}, ${definition.check}, ${json(definition)}, ${digest}, ${subject}, ${before},
                ${commit}, ${retries}, ${rank}, ${earlyFor})
        ON CONFLICT (subject, digest, coalesce(before, '')) DO UPDATE
        SET state = CASE WHEN runs.state = 'running' THEN 'running' ELSE 'queued' END, commit = excluded.commit,
            retries = excluded.retries, rank = excluded.rank, early_for = excluded.early_for, losses = 0,
            is_halted = false, is_retried = false, finished_at = NULL
        RETURNING id`,
  );
  return saved.id;
}

/** Notes which proposals each run tests, and moves it up to the place of the first rider that needs it. */
export async function linkRuns(
  tx: Tx,
  links: { id: number; rank: number | null; proposals: number[] }[],
): Promise<void> {
  await run(
    tx,
    sql`WITH given AS (
          SELECT * FROM jsonb_to_recordset(${json(links)}) AS given (id bigint, rank bigint, proposals bigint[])
        ), ranked AS (
          UPDATE runs SET rank = given.rank FROM given
          WHERE runs.id = given.id AND finished_at IS NULL AND given.rank < coalesce(runs.rank, given.rank + 1)
        )
        INSERT INTO run_proposals
        SELECT DISTINCT id, rider, (SELECT head FROM proposals WHERE id = rider) FROM given, unnest(given.proposals) rider
        ON CONFLICT (run_id, proposal_id) DO UPDATE SET head = excluded.head WHERE run_proposals.head <> excluded.head`,
  );
}

/** Gives how many it deleted. Those that a runner has taken meanwhile stay. */
export function deleteUntriedRuns(tx: Tx, ids: number[]): Promise<number> {
  return run(tx, sql`DELETE FROM runs WHERE id = ANY (${ids}) AND try = 0 AND state = 'queued'`);
}

export async function saveProgress(tx: Tx, id: number, progress: RunProgress & { isRetried?: boolean }): Promise<void> {
  const { state, retries, failures, losses, isHalted, exitCode, reason, isRetried = false } = progress;
  await run(
    tx,
    sql`UPDATE runs
        SET state = ${state}, retries = ${retries}, failures = ${failures}, losses = ${losses}, is_halted = ${isHalted},
            exit_code = ${exitCode}, reason = ${reason}, is_retried = ${isRetried},
            finished_at = CASE WHEN ${state} <> 'queued' THEN clock_timestamp() END
        WHERE id = ${id}`,
  );
}

export async function markLanded(tx: Tx, ids: number[]): Promise<void> {
  await run(tx, sql`UPDATE runs SET landed = true WHERE id = ANY (${ids}) AND state = 'passed'`);
}

/** Gives a runner the first queued run within its paths whose footprint it reads. The log of the try before last is dropped. */
export function claimRun(tx: Tx, runner: Requester, runnerId: string): Promise<RunRow | undefined> {
  const { name: token, paths } = runner;
  return maybe(
    tx,
    sql`WITH next AS (
          SELECT id, log_start FROM runs
          WHERE finished_at IS NULL AND state = 'queued' AND EXISTS (
            SELECT FROM unnest(${paths}::text[]) scope WHERE starts_with(path || '/', rtrim(scope, '/') || '/'))
            AND NOT EXISTS (
              SELECT FROM jsonb_array_elements_text(definition->'footprint') part
              WHERE NOT part || '/' ^@ ANY (${prefixesOf(runner)}::text[]))
          ORDER BY rank, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        ), dropped AS (
          DELETE FROM run_logs USING next WHERE run_id = next.id AND upto <= next.log_start
        )
        UPDATE runs
        SET state = 'running', try = try + 1, runner = ${token}, runner_id = ${runnerId}, exit_code = NULL,
            started_at = clock_timestamp(), heard_at = clock_timestamp(), began_at = NULL,
            log_start = log_bytes, log_parts = 0, log_tail = ''
        FROM next WHERE runs.id = next.id RETURNING runs.*, check_name AS check`,
  );
}

/** False if the try is no longer this token's. */
export async function noteHeartbeat(
  db: Db,
  id: number,
  token: string,
  heard: { try: number; began: boolean },
): Promise<boolean> {
  const query = sql`WITH beat AS (
                      UPDATE runs SET heard_at = clock_timestamp(),
                                      began_at = coalesce(began_at, CASE WHEN ${heard.began} THEN clock_timestamp() END)
                      WHERE id = ${id} AND try = ${heard.try} AND runner = ${token} AND state = 'running' RETURNING runner_id
                    ), seen AS (
                      UPDATE runners SET seen_at = now() WHERE id = (SELECT runner_id FROM beat)
                    )
                    SELECT FROM beat`;
  return (await run(db, query)) > 0;
}

export async function findSilentRuns(db: Db, silenceSeconds: number): Promise<number[]> {
  const query = sql`SELECT id FROM runs WHERE finished_at IS NULL AND state = 'running'
                    AND heard_at < now() - make_interval(secs => ${silenceSeconds})`;
  return (await all<{ id: number }>(db, query)).map(({ id }) => id);
}

/** The commits that a runner may yet fetch: of the runs that are live, or that can be retried. */
export async function findRunCommits(db: Db): Promise<Oid[]> {
  const query = sql`SELECT commit FROM runs WHERE finished_at IS NULL OR state = 'failed' OR is_halted`;
  return (await all<{ commit: Oid }>(db, query)).map(({ commit }) => commit);
}

export function deleteOldRuns(db: Db, retentionSeconds: number): Promise<number> {
  return run(db, sql`DELETE FROM runs WHERE finished_at < now() - make_interval(secs => ${retentionSeconds})`);
}

/** The caller holds the run's row. */
export async function appendLog(tx: Tx, id: number, bytes: Buffer, parts: number, tail: string): Promise<void> {
  await run(
    tx,
    sql`WITH grown AS (
          UPDATE runs SET log_bytes = log_bytes + ${bytes.length}, log_parts = ${parts}, log_tail = ${tail}
          WHERE id = ${id} RETURNING log_bytes
        )
        INSERT INTO run_logs SELECT ${id}, log_bytes, ${bytes} FROM grown ON CONFLICT DO NOTHING`,
  );
}

/** Some of the pieces of a log that end after an offset, in order. */
export function findLogPieces(db: Db, id: number, offset: number): Promise<{ upto: number; bytes: Buffer }[]> {
  return all(
    db,
    sql`SELECT upto, bytes FROM run_logs WHERE run_id = ${id} AND upto > ${offset} ORDER BY upto LIMIT 256`,
  );
}

export interface Runner {
  id: string;
  name: string;
  token: string;
  paths: RepoPath[];
  jobs: number;
}

/** Gives whether the runner is new, or had been taken for dead. Also forgets runners that died long ago. */
export async function noteRunner(db: Db, runner: Runner, silenceSeconds: number): Promise<boolean> {
  const { id, name, token, paths, jobs } = runner;
  const known = await run(
    db,
    sql`WITH forgotten AS (
          DELETE FROM runners WHERE id <> ${id} AND seen_at < now() - interval '1 hour'
        ), noted AS (
          INSERT INTO runners (id, name, token, paths, jobs) VALUES (${id}, ${name}, ${token}, ${paths}, ${jobs})
          ON CONFLICT (id) DO UPDATE SET seen_at = now(), paths = excluded.paths, jobs = excluded.jobs
        )
        SELECT FROM runners WHERE id = ${id} AND seen_at > now() - make_interval(secs => ${silenceSeconds})`,
  );
  return known === 0;
}

export function findLiveRunners(db: Db, silenceSeconds: number): Promise<Runner[]> {
  return all(
    db,
    sql`SELECT * FROM runners WHERE seen_at > now() - make_interval(secs => ${silenceSeconds}) ORDER BY name`,
  );
}
