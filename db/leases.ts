import { ancestorsOf, type RepoPath } from '../core/paths';
import type { Lease } from '../core/policy/leases';
import { all, maybe, one, run, sql, type Db, type Tx } from './sql';

/** The live leases at, above and below these paths, and those with these ids. */
export function findLeasesAround(db: Db, paths: RepoPath[], ids: number[] = []): Promise<Lease[]> {
  return all(
    db,
    sql`SELECT * FROM (
          SELECT * FROM leases WHERE scope = ANY (${[...paths, ...paths.flatMap(ancestorsOf)]})
          UNION
          SELECT * FROM leases WHERE id = ANY (${ids})
          UNION
          SELECT below.* FROM unnest(${paths}::text[]) parent, LATERAL (
            SELECT * FROM leases WHERE scope > rtrim(parent, '/') || '/' AND scope < rtrim(parent, '/') || '0' OFFSET 0
          ) below
        ) found WHERE expires_at > clock_timestamp() ORDER BY id`,
  );
}

export function findLease(db: Db, id: number): Promise<Lease | undefined> {
  return maybe(db, sql`SELECT * FROM leases WHERE id = ${id} AND expires_at > clock_timestamp()`);
}

/** The caller holds the write lock, as it does to renew or release one. */
export function insertLease(tx: Tx, lease: Omit<Lease, 'id' | 'expiresAt'>, ttlSeconds: number): Promise<Lease> {
  return one(
    tx,
    sql`INSERT INTO leases (scope, mode, holder, reason, expires_at)
        VALUES (${lease.scope}, ${lease.mode}, ${lease.holder}, ${lease.reason},
                clock_timestamp() + make_interval(secs => ${ttlSeconds}))
        RETURNING *`,
  );
}

/** Zero seconds release it. Undefined if it had expired. */
export function setLeaseLife(tx: Tx, id: number, ttlSeconds: number): Promise<Lease | undefined> {
  return maybe(
    tx,
    sql`UPDATE leases SET expires_at = clock_timestamp() + make_interval(secs => ${ttlSeconds})
        WHERE id = ${id} AND expires_at > clock_timestamp() RETURNING *`,
  );
}

/** Only saves space: an expired lease already counts for nothing. */
export function deleteExpiredLeases(db: Db): Promise<number> {
  return run(db, sql`DELETE FROM leases WHERE expires_at <= clock_timestamp()`);
}
