import type { Oid } from '../../core/oid';
import { ancestorsOf, type RepoPath } from '../../core/paths';
import { all, maybe, one, run, sql, type Db } from '../sql';
import type { Proposal } from './proposals';

export type Blocked = Pick<Proposal, 'id' | 'path' | 'branch' | 'commits' | 'missing' | 'candidates'> & {
  integrationId: string;
  /** Its head has landed inside another proposal. */
  isMerged: boolean;
};

/** Those of these proposals that are blocked. */
export function findBlocked(db: Db, ids: number[]): Promise<Blocked[]> {
  return all(
    db,
    sql`SELECT id, path, branch, commits, missing, candidates, integration_id,
               EXISTS (SELECT FROM merged_commits WHERE path = proposal_states.path AND commit = head) AS is_merged
        FROM proposal_states WHERE id = ANY (${ids}) AND state = 'blocked' ORDER BY id`,
  );
}

export async function findActiveIds(db: Db): Promise<number[]> {
  return idsOf(await all(db, sql`SELECT id FROM proposals WHERE stage = 'active'`));
}

/** The proposals with an interest in one of these names, in a directory around a landing, or in a commit that it merged. */
export async function findInterested(
  db: Db,
  names: string[],
  landings: { path: RepoPath; landedCommit?: Oid }[],
): Promise<number[]> {
  const paths = [...new Set(landings.map(({ path }) => path))];
  const exact = [...names, ...paths, ...paths.flatMap(ancestorsOf)];
  const landed = landings.map(({ landedCommit }) => landedCommit);
  const query = sql`SELECT proposal_id AS id FROM proposal_interests WHERE interest = ANY (${exact}::text[] || ARRAY(
                      SELECT commit FROM merged_commits WHERE via = ANY ((SELECT ${landed}::text[])::text[])
                    ))
                    UNION
                    SELECT below.* FROM unnest((SELECT ${paths}::text[])) parent, LATERAL (
                      SELECT proposal_id FROM proposal_interests
                      WHERE interest > rtrim(parent, '/') || '/' AND interest < rtrim(parent, '/') || '0' OFFSET 0
                    ) below`;
  return idsOf(await all(db, query));
}

/** The active proposals that these tokens own, wrote, asked to land or reviewed, or that their objections may hold up. */
export async function findInvolving(db: Db, names: string[]): Promise<number[]> {
  const query = sql`SELECT id FROM proposals WHERE stage = 'active' AND (
                      owner = ANY (${names}) OR integrators && ${names}
                      OR EXISTS (SELECT FROM jsonb_array_elements(authors) author WHERE author->>'name' = ANY (${names}))
                      OR EXISTS (SELECT FROM reviews WHERE proposal_id = proposals.id AND reviewer = ANY (${names}))
                      OR EXISTS (SELECT FROM reviews WHERE head = ANY (commits) AND reviewer = ANY (${names}))
                      OR missing @> '[{"kind": "changes"}]'
                         AND EXISTS (SELECT FROM reviews WHERE file_keys IS NOT NULL AND reviewer = ANY (${names})))`;
  return idsOf(await all(db, query));
}

function idsOf(rows: { id: number }[]): number[] {
  return rows.map(({ id }) => id);
}

/** Asks for a look at each of these proposals. One that is due sooner keeps its place. */
export async function insertWakeups(db: Db, ids: number[], afterMs: number): Promise<void> {
  await run(
    db,
    sql`INSERT INTO wakeups
        SELECT id, statement_timestamp() + make_interval(secs => ${afterMs / 1000}) FROM unnest(${ids}::bigint[]) id ORDER BY id
        ON CONFLICT (proposal_id) DO UPDATE SET due_at = excluded.due_at WHERE excluded.due_at < wakeups.due_at`,
  );
}

/** The same for the proposal that this operation integrates, at once. It does nothing for any other operation. */
export async function insertWakeupIfBlocked(db: Db, operationId: string): Promise<void> {
  await run(
    db,
    sql`INSERT INTO wakeups SELECT (request->>'proposalId')::bigint, now() FROM operations
        WHERE id = ${operationId} AND kind = 'integration' AND state = 'blocked' ON CONFLICT DO NOTHING`,
  );
}

export interface Wakeup {
  proposalId: number;
  /** When it is due again, unless it is deleted first. It is text, since a Date would lose the microseconds. */
  claim: string;
}

/** Takes the wakeups that have been due the longest, by putting them off. */
export function claimWakeups(db: Db, limit: number, seconds: number): Promise<Wakeup[]> {
  return all(
    db,
    sql`UPDATE wakeups SET due_at = statement_timestamp() + make_interval(secs => ${seconds})
        WHERE proposal_id = ANY (ARRAY(
          SELECT proposal_id FROM wakeups WHERE due_at <= statement_timestamp()
          ORDER BY due_at, proposal_id LIMIT ${limit} FOR UPDATE SKIP LOCKED
        )) RETURNING proposal_id, due_at::text AS claim`,
  );
}

/** One that was asked for again since it was claimed stays. */
export async function deleteWakeup(db: Db, { proposalId, claim }: Wakeup): Promise<void> {
  await run(db, sql`DELETE FROM wakeups WHERE proposal_id = ${proposalId} AND due_at = ${claim}::timestamptz`);
}

export async function msUntilWakeup(db: Db): Promise<number | undefined> {
  const query = sql`SELECT 1000 * extract(epoch FROM due_at - clock_timestamp())::float8 AS ms FROM wakeups ORDER BY due_at LIMIT 1`;
  return (await maybe<{ ms: number }>(db, query))?.ms;
}

/** The next few in a pass over all blocked proposals. A pass begins no sooner than `passSeconds` after the last did. */
export async function takeNextBlocked(db: Db, limit: number, passSeconds: number): Promise<number[]> {
  const mark = await one<{ lastId: number; isOld: boolean }>(
    db,
    sql`SELECT last_id, began_at < now() - make_interval(secs => ${passSeconds}) AS is_old FROM wakeup_mark`,
  );
  if (mark.lastId === 0 && !mark.isOld) return [];
  const query = sql`SELECT id FROM proposal_states WHERE stage = 'active' AND state = 'blocked' AND id > ${mark.lastId}
                    ORDER BY id LIMIT ${limit}`;
  const ids = idsOf(await all(db, query));
  await run(
    db,
    sql`UPDATE wakeup_mark SET last_id = ${ids[limit - 1] ?? 0}, began_at = CASE last_id WHEN 0 THEN now() ELSE began_at END`,
  );
  return ids;
}
