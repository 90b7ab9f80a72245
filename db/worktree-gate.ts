import type { Attempt } from '../core/contracts/operations';
import { all, json, maybe, run, sql, type Db } from './sql';

/** A host that has not been heard from for this long is taken to be away. */
export const HOST_SILENCE_SECONDS = 30;

export interface GateTicket {
  /** The path of the common dir. */
  family: string;
  /** Where each directory was when the change was authorised, with its device and inode. */
  identity: Record<string, string>;
}

export async function noteHost(db: Db, name: string): Promise<void> {
  await run(
    db,
    sql`INSERT INTO worktree_hosts VALUES (${name}, now()) ON CONFLICT (name) DO UPDATE SET seen_at = now()`,
  );
}

export async function findLiveHosts(db: Db): Promise<string[]> {
  const query = sql`SELECT name FROM worktree_hosts
                    WHERE seen_at > now() - make_interval(secs => ${HOST_SILENCE_SECONDS}) ORDER BY name`;
  return (await all<{ name: string }>(db, query)).map(({ name }) => name);
}

export function findTicket(db: Db, operationId: string): Promise<GateTicket | undefined> {
  return maybe(db, sql`SELECT family, identity FROM worktree_tickets WHERE operation_id = ${operationId}`);
}

/** The first ticket stands. An attempt that has ended gets none. */
export async function insertTicket(db: Db, { operationId, attempt }: Attempt, ticket: GateTicket): Promise<void> {
  await run(
    db,
    sql`INSERT INTO worktree_tickets
        SELECT id, seq, request->>'host', ${ticket.family}, ${json(ticket.identity)} FROM operations
        WHERE id = ${operationId} AND attempt = ${attempt} AND verdict IS NULL FOR SHARE
        ON CONFLICT DO NOTHING`,
  );
}

/**
 * Gives the attempt's ticket if it is through the gate, now or already. It waits for every earlier change to its
 * family, and for earlier ones to the same source that have yet to be authorised.
 */
export async function enterGate(db: Db, { operationId, attempt }: Attempt): Promise<GateTicket | undefined> {
  await run(
    db,
    sql`INSERT INTO worktree_gates
        SELECT ticket.host, ticket.family, mine.id
        FROM operations mine JOIN worktree_tickets ticket ON ticket.operation_id = mine.id
        WHERE mine.id = ${operationId} AND mine.attempt = ${attempt} AND mine.verdict IS NULL
          AND mine.deadline > clock_timestamp()
          AND NOT EXISTS (
            SELECT FROM operations earlier LEFT JOIN worktree_tickets theirs ON theirs.operation_id = earlier.id
            WHERE earlier.verdict IS NULL AND earlier.seq < mine.seq AND earlier.deadline > clock_timestamp()
              AND (earlier.request->>'source' = mine.request->>'source'
                   OR (theirs.host, theirs.family) = (ticket.host, ticket.family)))
        FOR SHARE OF mine
        ON CONFLICT DO NOTHING`,
  );
  return maybe(
    db,
    sql`SELECT ticket.family, identity FROM worktree_tickets ticket JOIN worktree_gates USING (operation_id)
        WHERE operation_id = ${operationId}`,
  );
}

/** The operation whose turn it is. */
export async function findNextAtGate(db: Db, host: string, family: string): Promise<string[]> {
  const query = sql`SELECT operation_id FROM worktree_tickets WHERE host = ${host} AND family = ${family}
                    ORDER BY seq LIMIT 1`;
  return (await all<{ operationId: string }>(db, query)).map(({ operationId }) => operationId);
}
