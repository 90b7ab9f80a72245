import type { Oid } from '../core/oid';
import { ancestorsOf, type RepoPath } from '../core/paths';
import type { SignedStatement } from '../core/policy/attestation';
import type { Policy, PolicyDocument } from '../core/policy/document';
import type { Attested } from '../core/policy/evaluate';
import type { Lease } from '../core/policy/leases';
import type { Statement } from '../core/policy/statement';
import { inputsOf } from '../core/trains/checks';
import { all, json, maybe, one, run, sql, type Db, type Tx } from './sql';

export interface PolicyVersion extends Policy {
  author: string;
  createdAt: Date;
}

/**
 * The policies at, above and below these paths, and those elsewhere whose checks have an input there, in path order.
 * An empty document is no policy.
 */
export function findPoliciesAround(db: Db, paths: RepoPath[]): Promise<PolicyVersion[]> {
  const atOrAbove = [...paths, ...paths.flatMap(ancestorsOf)];
  return all(
    db,
    sql`SELECT * FROM (
          SELECT * FROM policies WHERE is_current AND path = ANY (${atOrAbove}::text[] || ARRAY(
            SELECT path FROM check_inputs WHERE input = ANY ((SELECT ${atOrAbove}::text[])::text[])
            UNION ALL
            SELECT below.path FROM unnest((SELECT ${paths}::text[])) parent, LATERAL (
              SELECT path FROM check_inputs WHERE input > rtrim(parent, '/') || '/' AND input < rtrim(parent, '/') || '0' OFFSET 0
            ) below))
          UNION
          SELECT below.* FROM unnest((SELECT ${paths}::text[])) parent, LATERAL (
            SELECT * FROM policies
            WHERE is_current AND path > rtrim(parent, '/') || '/' AND path < rtrim(parent, '/') || '0' OFFSET 0
          ) below
        ) found WHERE document <> '{}' ORDER BY path`,
  );
}

export function findPolicy(db: Db, path: RepoPath): Promise<PolicyVersion | undefined> {
  return maybe(db, sql`SELECT * FROM policies WHERE path = ${path} AND is_current`);
}

export function findCurrentPolicies(db: Db, paths: RepoPath[]): Promise<PolicyVersion[]> {
  return all(db, sql`SELECT * FROM policies WHERE path = ANY (${paths}) AND is_current`);
}

/** Newest first. */
export function listPolicyVersions(
  db: Db,
  path: RepoPath,
  before: number | undefined,
  limit: number,
): Promise<PolicyVersion[]> {
  return all(
    db,
    sql`SELECT * FROM policies WHERE path = ${path} AND coalesce(version < ${before}::bigint, true)
        ORDER BY version DESC LIMIT ${limit}`,
  );
}

/** The caller holds the write lock. */
export async function insertPolicy(
  tx: Tx,
  path: RepoPath,
  document: PolicyDocument,
  author: string,
): Promise<PolicyVersion> {
  const inputs = [...new Set(document.requiredChecks?.flatMap(inputsOf))];
  await Promise.all([
    run(tx, sql`UPDATE policies SET is_current = false WHERE path = ${path} AND is_current`),
    run(tx, sql`DELETE FROM check_inputs WHERE path = ${path}`),
    run(tx, sql`INSERT INTO check_inputs SELECT unnest(${inputs}::text[]), ${path}`),
  ]);
  return one(
    tx,
    sql`INSERT INTO policies (path, version, document, author)
        SELECT ${path}, coalesce(max(version), 0) + 1, ${json(document)}, ${author} FROM policies WHERE path = ${path}
        RETURNING *`,
  );
}

export async function insertAttestation(tx: Tx, content: Statement, signed: SignedStatement): Promise<void> {
  const { proposal, path, policyVersion, check, issuer, subject, passed, issuedAt, url, summary } = content;
  await run(
    tx,
    sql`INSERT INTO attestations
          (proposal_id, path, policy_version, check_name, issuer, subject, passed, issued_at, statement, signature,
           url, summary)
        VALUES (${proposal}, ${path}, ${policyVersion}, ${check}, ${issuer}, ${subject}, ${passed}, ${issuedAt},
                ${signed.statement}, ${signed.signature}, ${url}, ${summary})
        ON CONFLICT DO NOTHING`,
  );
}

/** A tree speaks for itself. A head counts only for its own proposal, since it would mean something else elsewhere. */
export function findAttested(
  db: Db,
  { path, version }: Policy,
  { tree, head, proposalId }: { tree: Oid; head: Oid; proposalId?: number },
): Promise<Attested[]> {
  return all(
    db,
    sql`SELECT check_name AS check, issuer, subject, passed, url, summary,
               extract(epoch FROM statement_timestamp() - issued_at)::float8 AS age_seconds
        FROM attestations
        WHERE subject IN (${tree}, ${head}) AND (subject = ${tree} OR proposal_id = ${proposalId})
          AND path = ${path} AND policy_version = ${version}`,
  );
}

export function listAttestations(db: Db, proposalId: number): Promise<SignedStatement[]> {
  return all(db, sql`SELECT statement, signature FROM attestations WHERE proposal_id = ${proposalId} ORDER BY id`);
}

/** The live leases at, above and below these paths, and those with these ids. */
export function findLeasesAround(db: Db, paths: RepoPath[], ids: number[] = []): Promise<Lease[]> {
  return all(
    db,
    sql`SELECT * FROM (
          SELECT * FROM leases WHERE scope = ANY ((SELECT ${[...paths, ...paths.flatMap(ancestorsOf)]}::text[])::text[])
          UNION
          SELECT * FROM leases WHERE id = ANY ((SELECT ${ids}::bigint[])::bigint[])
          UNION
          SELECT below.* FROM unnest((SELECT ${paths}::text[])) parent, LATERAL (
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
