import type { Oid } from '../core/oid';
import type { SignedStatement } from '../core/policy/attestation';
import type { Statement } from '../core/policy/statement';
import type { Policy } from '../core/policy/document';
import type { Attested } from '../core/policy/evaluate';
import { all, run, sql, type Db, type Tx } from './sql';

export async function insertAttestation(tx: Tx, content: Statement, signed: SignedStatement): Promise<void> {
  const { proposal, path, policyVersion, check, issuer, subject, passed, issuedAt } = content;
  await run(
    tx,
    sql`INSERT INTO attestations
          (proposal_id, path, policy_version, check_name, issuer, subject, passed, issued_at, statement, signature)
        VALUES (${proposal}, ${path}, ${policyVersion}, ${check}, ${issuer}, ${subject}, ${passed}, ${issuedAt},
                ${signed.statement}, ${signed.signature})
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
    sql`SELECT check_name AS check, issuer, subject, passed,
               extract(epoch FROM statement_timestamp() - issued_at)::float8 AS age_seconds
        FROM attestations
        WHERE subject IN (${tree}, ${head}) AND (subject = ${tree} OR proposal_id = ${proposalId})
          AND path = ${path} AND policy_version = ${version}`,
  );
}

export function listAttestations(db: Db, proposalId: number): Promise<SignedStatement[]> {
  return all(db, sql`SELECT statement, signature FROM attestations WHERE proposal_id = ${proposalId} ORDER BY id`);
}
