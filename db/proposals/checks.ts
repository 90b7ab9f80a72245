import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { all, sql, type Db } from '../sql';
import type { Proposal } from './proposals';

export interface CheckResult {
  name: string;
  path: RepoPath;
  subject: Oid;
  passed: boolean;
  /** An issuer, or a run and its number. */
  by: string;
}

/**
 * Each issuer's latest word on a proposal's head and candidates, and the result of each check's latest run for that head.
 * A proposal that has ended has no candidates, so all its own attestations are looked at. This is for people to read:
 * a round decides for itself what counts.
 */
export function findCheckResults(db: Db, { id, head, stage, candidates }: Proposal): Promise<CheckResult[]> {
  const hasEnded = stage !== 'active';
  return all(
    db,
    sql`WITH said AS (
          SELECT * FROM attestations WHERE proposal_id = ${id} AND (subject = ${head} OR ${hasEnded})
          UNION ALL
          SELECT * FROM attestations WHERE subject = ANY (${candidates.map(({ tree }) => tree)})
                                       AND path = ANY (${candidates.map(({ path }) => path)})
        ), attested AS (
          SELECT DISTINCT ON (path, check_name, issuer) * FROM said
          WHERE ${hasEnded} OR EXISTS (SELECT FROM policies WHERE is_current AND path = said.path AND version = policy_version)
          ORDER BY path, check_name, issuer, issued_at DESC, passed
        ), ran AS (
          SELECT DISTINCT ON (path, check_name) * FROM runs
          WHERE id = ANY (ARRAY(SELECT run_id FROM run_proposals WHERE proposal_id = ${id} AND head = ${head}))
            AND state <> 'cancelled'
          ORDER BY path, check_name, landed DESC, id DESC
        )
        SELECT check_name AS name, path, subject, passed, issuer AS by FROM attested
        UNION ALL
        SELECT check_name, path, subject, state = 'passed', 'run ' || id FROM ran WHERE finished_at IS NOT NULL
        ORDER BY path, name`,
  );
}
