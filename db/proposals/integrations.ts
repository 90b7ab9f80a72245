import type { Attempt } from '../../core/operations';
import type { RepoPath } from '../../core/paths';
import type { RowOutcome } from '../../core/queue';
import { maybe, sql, type Db } from '../sql';

export interface LastRow {
  id: number;
  outcome: RowOutcome | null;
  /** How many of the attempt's rows have clashed since it was last blocked. */
  clashes: number;
}

export function findLastRow(db: Db, { operationId, attempt }: Attempt): Promise<LastRow | undefined> {
  return maybe(
    db,
    sql`WITH rows AS (SELECT id, outcome FROM queue WHERE operation_id = ${operationId} AND attempt = ${attempt})
        SELECT id, outcome, (
          SELECT count(*) FROM rows WHERE id > (SELECT coalesce(max(id), 0) FROM rows WHERE outcome->>'state' = 'blocked')
        ) AS clashes FROM rows ORDER BY id DESC LIMIT 1`,
  );
}

/** The change of the last row in the queue that carries a full merge for this directory and branch. */
export async function findLastResolved<Change>(
  db: Db,
  path: RepoPath,
  branch: string | null,
): Promise<Change | undefined> {
  const query = sql`SELECT change FROM queue WHERE outcome IS NULL AND path = ${path} AND change ? 'resolved'
                    AND change->>'branch' IS NOT DISTINCT FROM ${branch} ORDER BY id DESC LIMIT 1`;
  return (await maybe<{ change: Change }>(db, query))?.change;
}
