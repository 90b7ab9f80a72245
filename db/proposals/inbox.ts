import { ROOT } from '../../core/paths';
import type { Missing } from '../../core/policy/ruling';
import type { Pending } from '../../core/proposals/inbox';
import { prefixesOf, type Reader } from '../../core/scopes';
import { all, one, sql, type Db } from '../sql';
import type { ProposalFilter, ProposalStatus } from './proposals';

/** Unfinished proposals, oldest first. It reads none that has ended, however many have. */
export function pageOfPending(
  db: Db,
  { reader, path, state, owner, cursor, limit }: ProposalFilter,
  withFiles: boolean,
): Promise<Pending[]> {
  return all(
    db,
    sql`SELECT id, path, owner, state, missing, CASE WHEN ${withFiles} THEN files ELSE '{}' END AS files,
               integration_id IS NULL AND NOT keeps_draft AS is_unasked, heard.*
        FROM proposal_states proposal, LATERAL (
          SELECT coalesce(array_agg(reviewer) FILTER (WHERE decision = 'request-changes'), '{}') AS objectors,
                 coalesce(array_agg(reviewer) FILTER (WHERE created_at > proposal.updated_at), '{}') AS just_reviewed
          FROM reviews WHERE proposal_id = proposal.id AND head = proposal.head AND lifted_by IS NULL
        ) heard
        WHERE stage = 'active' AND id > ${cursor ?? 0} AND starts_with(path || '/', rtrim(${path ?? '/'}, '/') || '/')
          AND coalesce(${state} IN (state, stage), true) AND coalesce(owner = ${owner}, true)
          AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
        ORDER BY id LIMIT ${limit}`,
  );
}

/** Oldest first, in any state. */
export function listOldest(
  db: Db,
  { reader, path, state, owner, cursor, limit }: ProposalFilter,
): Promise<ProposalStatus[]> {
  return all(
    db,
    sql`SELECT * FROM proposal_states
        WHERE id > ${cursor ?? 0} AND starts_with(path || '/', rtrim(${path ?? '/'}, '/') || '/')
          AND coalesce(${state} IN (state, stage), true) AND coalesce(owner = ${owner}, true)
          AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
        ORDER BY id LIMIT ${limit}`,
  );
}

export function findProposals(db: Db, ids: number[]): Promise<ProposalStatus[]> {
  return all(db, sql`SELECT * FROM proposal_states WHERE id = ANY (${ids}) ORDER BY id`);
}

export interface BlockedCounts {
  count: number;
  /** The longest wait first. A proposal counts once for each kind of thing that it lacks. */
  waits: { kind: Missing['kind']; count: number; oldestId: number; oldestSeconds: number }[];
}

export function countBlocked(
  db: Db,
  reader: Pick<Reader, 'readPaths'> = { readPaths: [ROOT] },
): Promise<BlockedCounts> {
  return one(
    db,
    sql`WITH blocked AS (
          SELECT id, waits FROM proposal_states
          WHERE stage = 'active' AND state = 'blocked' AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
        )
        SELECT (SELECT count(*) FROM blocked) AS count, coalesce(json_agg(wait ORDER BY "oldestSeconds" DESC, kind), '[]') AS waits
        FROM (
          SELECT key AS kind, count(*), (array_agg(id ORDER BY value::timestamptz, id))[1] AS "oldestId",
                 extract(epoch FROM clock_timestamp() - min(value::timestamptz)) AS "oldestSeconds"
          FROM blocked, jsonb_each_text(waits) GROUP BY key
        ) wait`,
  );
}
