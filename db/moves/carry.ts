// The rows that follow a moved directory. Every caller holds the write lock.
import type { Requester } from '../../core/access';
import type { Move } from '../../core/moves';
import type { RepoPath } from '../../core/paths';
import { toBytes } from '../../core/text';
import { all, json, maybe, run, sql, type Db, type Tx } from '../sql';
import type { Tombstone } from '../views';

export function findTombstonesWithin(db: Db, { from, to }: Move): Promise<Tombstone[]> {
  return all(
    db,
    sql`SELECT path, commit, tree, reason FROM tombstones WHERE is_within(path, ${from})
        UNION ALL SELECT path, commit, tree, reason FROM tombstones WHERE is_within(path, ${to})`,
  );
}

/** A ref or a lock at the new place that one from the old place would replace. A ref's name is bytes. */
export function findNameInTheWay(
  db: Db,
  { from, to }: Move,
): Promise<{ path: RepoPath; name: string | null } | undefined> {
  return maybe(
    db,
    sql`SELECT there.path, there.name FROM refs there JOIN refs here
          ON here.path = moved_path(there.path, ${to}, ${from})
         AND (is_within(here.name, there.name) OR is_within(there.name, here.name))
        WHERE is_within(there.path, ${to}) AND there.name NOT LIKE 'refs/proposals/%/merge'
        UNION ALL
        SELECT there.path, NULL FROM lfs_locks there JOIN lfs_locks here ON here.path = moved_path(there.path, ${to}, ${from})
        WHERE is_within(there.path, ${to})
        LIMIT 1`,
  );
}

/** `paths` are the views and tombstones that move. A tombstone gives way to a history that the new place has. */
export async function carryHistories(tx: Tx, { from, to }: Move, paths: RepoPath[]): Promise<void> {
  await Promise.all([
    run(tx, sql`UPDATE former_paths SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
    run(
      tx,
      sql`INSERT INTO former_paths
          SELECT moved_path(given, ${from}, ${to}), given, coalesce((
            SELECT max(id) FROM reflog WHERE path = given AND (old_commit IS NULL OR reason <> 'landed')
                                         AND reason IN ('dropped', 'accepted', 'moved-away')
          ), 0), (SELECT coalesce(max(id), 0) FROM reflog WHERE path = given) FROM unnest(${paths}::text[]) given`,
    ),
    run(
      tx,
      sql`WITH gone AS (DELETE FROM tombstones WHERE is_within(path, ${from}) RETURNING *)
          INSERT INTO tombstones SELECT moved_path(path, ${from}, ${to}), commit, tree, reason, created_at FROM gone
          WHERE NOT EXISTS (SELECT FROM views WHERE path = moved_path(gone.path, ${from}, ${to})) ON CONFLICT DO NOTHING`,
    ),
    run(tx, sql`DELETE FROM imports WHERE is_within(path, ${to})`),
    run(tx, sql`UPDATE imports SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
  ]);
}

/**
 * Notes where the policies at `paths` were. A place that an earlier move left inside the directory now has two names:
 * the new one for the protected branches that move along, and the old one for those above.
 */
export async function noteMovedPolicies(tx: Tx, { from, to }: Move, paths: RepoPath[]): Promise<void> {
  await Promise.all([
    run(tx, sql`UPDATE moved_policies SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
    run(
      tx,
      sql`INSERT INTO moved_policies
          SELECT moved_path(former, ${from}, ${to}), path FROM moved_policies WHERE starts_with(former, ${from} || '/')
          UNION SELECT given, moved_path(given, ${from}, ${to}) FROM unnest(${paths}::text[]) given
          EXCEPT SELECT former, path FROM moved_policies`,
    ),
  ]);
}

/** Refs, mounts, mirrors, leases, LFS files and worktrees. Candidates are left behind, since their proposals are judged again. */
export async function carryHoldings(tx: Tx, { from, to }: Move): Promise<void> {
  await Promise.all([
    run(tx, sql`DELETE FROM refs WHERE is_within(path, ${from}) AND name LIKE 'refs/proposals/%/merge'`),
    run(tx, sql`UPDATE refs SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
    run(tx, sql`UPDATE mounts SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
    run(tx, sql`UPDATE mirrors SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
    run(tx, sql`UPDATE leases SET scope = moved_path(scope, ${from}, ${to}) WHERE is_within(scope, ${from})`),
    run(
      tx,
      sql`WITH gone AS (DELETE FROM lfs_places WHERE is_within(path, ${from}) RETURNING *)
          INSERT INTO lfs_places SELECT oid, moved_path(path, ${from}, ${to}) FROM gone ON CONFLICT DO NOTHING`,
    ),
    run(tx, sql`UPDATE lfs_locks SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from})`),
    run(
      tx,
      sql`UPDATE worktrees SET path = moved_path(path, ${from}, ${to}) WHERE is_within(path, ${from}) AND state <> 'archived'`,
    ),
  ]);
}

/**
 * The proposals that may yet land, and the closed ones whose requests for changes still stand, with their reviews,
 * threads and integrations. Gives the active ones. A topic that its owner has at the new place too is dropped.
 */
export async function carryProposals(tx: Tx, { from, to }: Move): Promise<number[]> {
  const [fromBytes, toInBytes] = [toBytes(from), toBytes(to)];
  const moved = await all<{ id: number; stage: string }>(
    tx,
    sql`UPDATE proposals moved
        SET path = moved_path(path, ${from}, ${to}), revision = revision + 1,
            files = ARRAY(SELECT moved_path(file, ${fromBytes}, ${toInBytes}) FROM unnest(files) file),
            topic = (SELECT moved.topic WHERE NOT EXISTS (
              SELECT FROM proposals WHERE stage = 'active' AND path = moved_path(moved.path, ${from}, ${to})
                                      AND owner = moved.owner AND topic = moved.topic))
        WHERE is_within(path, ${from}) AND id = ANY (ARRAY(
          SELECT id FROM proposals WHERE stage = 'active' UNION SELECT proposal_id FROM reviews WHERE file_keys IS NOT NULL
        )) RETURNING id, stage`,
  );
  const ids = moved.map(({ id }) => id);
  await Promise.all([
    run(
      tx,
      sql`UPDATE operations SET path = moved_path(path, ${from}, ${to})
          WHERE id = ANY (ARRAY(SELECT integration_id FROM proposals WHERE id = ANY (${ids})))`,
    ),
    run(
      tx,
      sql`UPDATE reviews SET (edits, file_keys) = (
            SELECT jsonb_agg(jsonb_set(edit, '{file}', to_jsonb(file))),
                   CASE WHEN file_keys IS NOT NULL THEN keys_of_files(array_agg(file)) END
            FROM jsonb_array_elements(edits) edit, moved_path(edit->>'file', ${fromBytes}, ${toInBytes}) file
          ) WHERE proposal_id = ANY (${ids}) AND edits <> '[]' AND jsonb_typeof(edits) = 'array'`,
    ),
    run(
      tx,
      sql`UPDATE comments
          SET anchor = jsonb_set(anchor, '{file}', to_jsonb(moved_path(anchor->>'file', ${from}, ${to}))), followed = NULL
          WHERE proposal_id = ANY (${ids}) AND anchor ? 'file'`,
    ),
    run(
      tx,
      sql`UPDATE proposals SET candidates = (
            SELECT coalesce(jsonb_agg(one), '[]') FROM jsonb_array_elements(candidates) one
            WHERE NOT is_within(one->>'path', ${from})
          ) WHERE stage = 'active' AND EXISTS (
            SELECT FROM jsonb_array_elements(candidates) one WHERE is_within(one->>'path', ${from}))`,
    ),
  ]);
  return moved.filter(({ stage }) => stage === 'active').map(({ id }) => id);
}

/** Those that are valid, and those that have expired, which an admin can renew. */
export function findRenewableTokens(db: Db): Promise<(Requester & { isFromSettings: boolean })[]> {
  return all(
    db,
    sql`SELECT name, kind, paths, read_paths, roles, groups, secret_hash IS NULL AS is_from_settings FROM tokens
        WHERE revoked_at IS NULL OR revoked_at = expires_at ORDER BY name`,
  );
}

export async function saveMovedTokens(
  tx: Tx,
  tokens: Pick<Requester, 'name' | 'paths' | 'readPaths'>[],
): Promise<void> {
  await run(
    tx,
    sql`UPDATE tokens
        SET paths = given.paths, read_paths = given."readPaths", declared = CASE WHEN secret_hash IS NULL
              THEN coalesce(declared, jsonb_build_array(tokens.paths, read_paths)) END
        FROM jsonb_to_recordset(${json(tokens)}) AS given (name text, paths text[], "readPaths" text[])
        WHERE tokens.name = given.name`,
  );
}
