import { UserError } from '../core/user-error';
import { cannotConnect, explained, type Connection } from './connection';
import type { Database } from './database';
import { one, sql } from './sql';

export const OLDEST_MAJOR = 15;

/** What a database is like. Names are quoted as SQL needs them, unless they say otherwise. */
export interface DatabaseFacts {
  version: string;
  major: number;
  encoding: string;
  isReadOnly: boolean;
  syncsToDisk: boolean;
  role: string;
  name: string;
  /** Whether Trunkline's tables are there. */
  isInstalled: boolean;
  /** Unquoted: where our tables are, or would be made. Null if the role may use no schema on its search path. */
  schema: string | null;
  /** Unquoted. The first release kept its list of migrations in `public`, wherever its tables were. */
  migrationsSchema: string | null;
  mayCreate: boolean;
  /** The owner of our tables, unless the role has that owner's rights. */
  otherOwner: string | null;
  /** One of that owner's tables or sequences on which the role lacks a right. */
  forbidden: string | null;
}

/** Connects, looks and leaves, changing nothing. It throws, naming the cause, if no command could work there. */
export async function inspect(database: Database): Promise<DatabaseFacts> {
  let isConnected = false;
  const facts = await database
    .briefly(database.silenceMs, async (connection) => {
      isConnected = true;
      if (await sharesSessions(database, connection)) {
        throw new UserError(
          'DATABASE_URL leads to a pooler in transaction or statement mode, which breaks locks and LISTEN. ' +
            'Use session mode (pool_mode = session), or connect to PostgreSQL directly.',
        );
      }
      return readFacts(connection);
    })
    .catch((error: unknown) => {
      throw isConnected ? explained(error) : cannotConnect(error);
    });
  if (facts.isReadOnly)
    throw new UserError('The database is read-only, as a standby is. Name the primary in DATABASE_URL.');
  if (facts.forbidden) {
    throw new UserError(
      `The role ${facts.role} lacks rights on ${facts.forbidden}. Connect as ${facts.otherOwner}, which owns it, ` +
        `or run: GRANT ${facts.otherOwner} TO ${facts.role}`,
    );
  }
  return facts;
}

/** Throws, naming the cause, unless this role can make or change our tables there. */
export function requireMigratable(facts: DatabaseFacts): void {
  const { version, major, encoding, role, isInstalled, schema, mayCreate, otherOwner } = facts;
  if (major < OLDEST_MAJOR && !isInstalled) {
    throw new UserError(`PostgreSQL ${version} is too old. Trunkline needs ${OLDEST_MAJOR} or later.`);
  }
  if (encoding !== 'UTF8' && !isInstalled) {
    throw new UserError(`The database's encoding is ${encoding}. Make one with: createdb -E UTF8 -T template0 NAME`);
  }
  if (otherOwner) {
    throw new UserError(
      `This version must change Trunkline's tables, which ${role} does not own. Start it once as ${otherOwner}, ` +
        `or run: GRANT ${otherOwner} TO ${role}`,
    );
  }
  if (!mayCreate) {
    throw new UserError(
      `The role ${role} may not create tables in the database ${facts.name}. As its owner, run there: ` +
        `GRANT USAGE, CREATE ON SCHEMA ${schema ?? 'public'} TO ${role}`,
    );
  }
}

/** What does not stop a start, but should be mended. */
export function warningsAbout({ version, major, syncsToDisk }: DatabaseFacts): string[] {
  return [
    ...(major < OLDEST_MAJOR ? [`PostgreSQL ${version} is too old: move to ${OLDEST_MAJOR} or later`] : []),
    ...(syncsToDisk ? [] : ['PostgreSQL has fsync off, so a power cut can lose acknowledged pushes']),
  ];
}

/**
 * In session mode, each of two clients has a backend of its own. A pooler that shares sessions gives both the one that
 * was used last, or moves a client from one to the next.
 */
async function sharesSessions(database: Database, first: Connection): Promise<boolean> {
  // Not prepared: a statement's name would stay behind in a session that others use.
  const backendOf = async (connection: Connection): Promise<number> =>
    (await one<{ pid: number }>(connection, { text: 'SELECT pg_backend_pid() AS pid' })).pid;
  const own = await backendOf(first);
  if (own === first.processID) return false;
  return database.briefly(database.silenceMs, async (second) => {
    for (const connection of [first, second, second, first, second, first]) {
      if (((await backendOf(connection)) === own) !== (connection === first)) return true;
    }
    return false;
  });
}

function readFacts(connection: Connection): Promise<DatabaseFacts> {
  return one(
    connection,
    sql`SELECT current_setting('server_version') AS version, current_setting('server_version_num')::int / 10000 AS major,
               current_setting('server_encoding') AS encoding, current_setting('fsync')::bool AS syncs_to_disk,
               current_setting('transaction_read_only')::bool AS is_read_only,
               quote_ident(current_user) AS role, quote_ident(current_database()) AS name,
               ours.oid IS NOT NULL AS is_installed, home.nspname AS schema,
               CASE WHEN ours.oid IS NULL OR EXISTS (
                 SELECT FROM pg_class WHERE relname = 'migrations' AND relnamespace = home.oid
               ) THEN home.nspname ELSE 'public' END AS migrations_schema,
               coalesce(has_schema_privilege(home.oid, 'CREATE'), false) AS may_create,
               CASE WHEN NOT pg_has_role(ours.relowner, 'USAGE') THEN ours.relowner::regrole::text END AS other_owner,
               (SELECT min(oid::regclass::text) FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) needed
                WHERE relnamespace = home.oid AND relowner = ours.relowner AND NOT pg_has_role(relowner, 'USAGE')
                  AND (relkind = 'r' OR relkind = 'S' AND needed = 'SELECT') AND NOT has_table_privilege(oid, needed)
               ) AS forbidden
        FROM (SELECT) start
        LEFT JOIN pg_class ours ON ours.oid = to_regclass('installation')
        LEFT JOIN pg_namespace home ON coalesce(home.oid = ours.relnamespace, home.nspname = current_schema())`,
  );
}
