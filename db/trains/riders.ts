import type { Branch } from '../../core/branches';
import type { Attempt } from '../../core/operations';
import type { RepoPath } from '../../core/paths';
import type { Told } from '../../core/trains/standing';
import type { Tip } from '../views';
import { all, json, maybe, one, run, sql, type Db, type Tx } from '../sql';

/** The notifier's topic for a plan that may be out of date. `note_train_news` sends it. */
export const TRAINS_TOPIC = 'trains';

/** A blocked integration that waits for checks with trains. */
export interface RiderRow extends Attempt {
  proposalId: number;
  /** The proposal that it is stacked on, while that is active. */
  parent: number | null;
  checks: string[];
  /** Null while it waits for something beside checks, and so has not boarded. */
  place: number | null;
  alone: boolean;
  early: 'due' | 'given' | null;
  standing: Told | null;
  since: Date;
  /** The protected branch that it is for. Each has trains of its own. */
  branch: Pick<Branch, 'id' | 'path' | 'name' | 'commit' | 'startRoot'> | null;
}

export interface Boarding extends Attempt, Pick<RiderRow, 'proposalId' | 'parent' | 'checks'> {
  boards: boolean;
  wantsEarlyRun: boolean;
}

export async function noteTrainNews(db: Db): Promise<void> {
  await run(db, sql`SELECT note_train_news()`);
}

/** A rider that had a place, and boards again, keeps it. The caller holds the write lock. */
export async function saveRider(tx: Tx, boarding: Boarding): Promise<void> {
  const { operationId, attempt, proposalId, parent, checks, boards, wantsEarlyRun } = boarding;
  await run(
    tx,
    sql`WITH saved AS (
          INSERT INTO riders (operation_id, attempt, proposal_id, parent_id, checks, place, early)
          VALUES (${operationId}, ${attempt}, ${proposalId}, ${parent}, ${checks},
                  CASE WHEN ${boards} THEN nextval('rider_places') END, CASE WHEN ${wantsEarlyRun} THEN 'due' END)
          ON CONFLICT (operation_id) DO UPDATE
          SET parent_id = excluded.parent_id, checks = excluded.checks, standing = NULL,
              place = CASE WHEN ${boards} THEN coalesce(riders.place, excluded.place) END,
              early = coalesce(riders.early, excluded.early)
        )
        SELECT note_train_news()`,
  );
}

export async function deleteRider(tx: Tx, operationId: string): Promise<void> {
  await run(
    tx,
    sql`WITH gone AS (DELETE FROM riders WHERE operation_id = ${operationId} RETURNING 1) SELECT note_train_news() FROM gone`,
  );
}

export async function markAlone(tx: Tx, operationId: string): Promise<void> {
  await run(tx, sql`UPDATE riders SET alone = true WHERE operation_id = ${operationId}`);
}

/**
 * Whether a rider of one of these checks is ahead of this proposal, on its way to the same branch. All are ahead of one
 * that has not boarded, except those that stand aside for their parents.
 */
export async function hasRiderAhead(
  db: Db,
  checks: string[],
  proposalId: number | undefined,
  { path, branch }: { path: RepoPath; branch?: string },
): Promise<boolean> {
  const query = sql`SELECT FROM riders
                    WHERE checks && ${checks} AND place < coalesce(
                      (SELECT max(place) FROM riders WHERE proposal_id = ${proposalId}), ${Number.MAX_SAFE_INTEGER})
                      AND standing->>'state' IS DISTINCT FROM 'parent'
                      AND (SELECT branch IS NOT DISTINCT FROM ${branch} AND (branch IS NULL OR path = ${path})
                           FROM proposals WHERE id = proposal_id)
                    LIMIT 1`;
  return (await run(db, query)) > 0;
}

/** In the order of boarding. Those that have not boarded come last, and only if they have to do with an early run. */
export function listRiders(db: Db): Promise<RiderRow[]> {
  return all(
    db,
    sql`SELECT operation_id, attempt, proposal_id, checks, place, alone, early, standing, since,
               (SELECT id FROM proposals WHERE id = riders.parent_id AND stage = 'active') AS parent,
               (SELECT json_build_object('id', branches.id, 'path', branches.path, 'name', branch, 'commit', refs.id,
                                         'startRoot', start_root)
                FROM proposals JOIN branches ON branches.path = proposals.path AND branches.name = branch AND is_protected
                  JOIN refs ON refs.path = branches.path AND refs.name = ref
                WHERE proposals.id = proposal_id) AS branch
        FROM riders WHERE place IS NOT NULL OR early IS NOT NULL ORDER BY place, since`,
  );
}

export async function countRiders(db: Db): Promise<number> {
  return (await one<{ count: number }>(db, sql`SELECT count(*) FROM riders WHERE place IS NOT NULL`)).count;
}

export function findTitles(db: Db, ids: number[]): Promise<{ id: number; title: string; owner: string }[]> {
  return all(db, sql`SELECT id, title, owner FROM proposals WHERE id = ANY (${ids})`);
}

/** Gives those that are still riders. */
export async function saveStandings(tx: Tx, told: { operationId: string; standing: Told | null }[]): Promise<string[]> {
  const saved = await all<{ operationId: string }>(
    tx,
    sql`UPDATE riders SET standing = given.standing
        FROM jsonb_to_recordset(${json(told)}) AS given ("operationId" text, standing jsonb)
        WHERE operation_id = given."operationId" AND place IS NOT NULL RETURNING operation_id`,
  );
  return saved.map(({ operationId }) => operationId);
}

export async function markEarlyRunGiven(tx: Tx, operationIds: string[]): Promise<void> {
  await run(tx, sql`UPDATE riders SET early = 'given' WHERE operation_id = ANY (${operationIds})`);
}

export interface TrainState extends Tip {
  news: number[];
  /** The operation that has a plan's groups in the queue. There is at most one. */
  batch: Attempt | null;
  /** Whether the queue would take a row. */
  isOpen: boolean;
}

export function readTrainState(db: Db): Promise<TrainState> {
  return one(
    db,
    sql`SELECT commit, tree, (SELECT coalesce(json_agg(id), '[]') FROM train_news) AS news,
               (SELECT json_build_object('operationId', id, 'attempt', attempt) FROM operations
                WHERE kind = 'batch' AND verdict IS NULL) AS batch,
               (SELECT NOT (paused OR hard_stopped) FROM queue_control) AS is_open
        FROM views WHERE path = '/'`,
  );
}

/** False if another planner took some first. Its plan is then the newer, or news that neither has taken is left. */
export async function takeTrainNews(tx: Tx, ids: number[]): Promise<boolean> {
  return (await run(tx, sql`DELETE FROM train_news WHERE id = ANY (${ids})`)) === ids.length;
}

export async function hasTrainNews(db: Db, ids: number[]): Promise<boolean> {
  return (await run(db, sql`SELECT FROM train_news WHERE id = ANY (${ids})`)) === ids.length;
}

/** Asks for a new plan if there is anything to plan. */
export async function pokeTrains(db: Db): Promise<void> {
  await maybe(
    db,
    sql`SELECT note_train_news() WHERE EXISTS (SELECT FROM riders WHERE place IS NOT NULL OR early = 'due')`,
  );
}

export interface WaitingIntegration extends Attempt {
  requester: string;
  since: Date;
}

/** Those of these integrations that are riders with no row in the queue. Nobody else can end them until the commit. */
export function lockWaitingRiders(tx: Tx, operationIds: string[]): Promise<WaitingIntegration[]> {
  return all(
    tx,
    sql`SELECT id AS operation_id, operations.attempt, requester, since
        FROM operations JOIN riders ON operation_id = id AND riders.attempt = operations.attempt
        WHERE id = ANY (${operationIds}) AND state = 'blocked' ORDER BY id FOR UPDATE OF operations`,
  );
}
