import type { Socket } from 'node:net';
import { Client, DatabaseError, TypeOverrides, types, type ClientConfig } from 'pg';
import { UserError } from '../core/user-error';
import { hasCode, messageOf } from '../runtime/files';
import { json, one, sql } from './sql';

export const APPLICATION_NAME = `trunkline ${process.pid}`;

/** A socket's errors look like any other socket's, so those that came from PostgreSQL's are remembered. */
const connectionErrors = new WeakSet<Error>();
/** SQLSTATEs: a connection failed; the server is stopping, recovering or full; it ended a session; it is a standby. */
const UNAVAILABLE_STATES = /^(08|57P|53300|25P03|25006)/;
/** `pg` gives these no code. */
const UNAVAILABLE_MESSAGES = /^Connection terminated|is not queryable$|^timeout exceeded when trying to connect$/;

/** Whether a query failed because PostgreSQL could not be used just then, and not for anything that it asked. */
export function isDatabaseUnavailable(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (connectionErrors.has(error)) return true;
  if (error instanceof DatabaseError) return UNAVAILABLE_STATES.test(error.code ?? '');
  return UNAVAILABLE_MESSAGES.test(error.message);
}

/** A client that can be given up without the server's help. */
export class Connection extends Client {
  /** Kept by `pg`: false while a query waits for its answer. */
  declare readonly readyForQuery: boolean;
  /** Kept by `pg`: the process id given at login. A pooler makes one up. */
  declare readonly processID: number;
  /** The backend that really runs its queries. */
  backendPid?: number;

  constructor(config: ClientConfig) {
    super(config);
    this.connection.on('error', (error: Error) => connectionErrors.add(error));
    // A broken connection fails its next query, which is where that is handled.
    this.on('error', () => undefined);
  }

  get socket(): Socket {
    return this.connection.stream as Socket;
  }

  /** Fails its queries at once. `end` would wait for the server. */
  cut(reason: string): void {
    this.socket.destroy(new Error(reason));
  }

  /** Runs `work`, and cuts the connection if that takes longer. */
  async within<T>(timeoutMs: number, work: () => Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.cut(`no answer in ${timeoutMs / 1000} s`), timeoutMs);
    try {
      return await work();
    } finally {
      clearTimeout(timer);
    }
  }
}

/** The parameters of a database's URL. It may have no host, which `URL` refuses. */
export function parametersOf(url: string): URLSearchParams {
  return new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
}

export function connectionConfig(url: string): ClientConfig {
  const parsers = new TypeOverrides();
  parsers.setTypeParser(types.builtins.INT8, Number);
  const config = {
    connectionString: url + tlsOverrides(parametersOf(url)),
    application_name: APPLICATION_NAME,
    types: parsers,
    pipeline: true,
  };
  try {
    // This reads the URL and the certificates that it names, and connects to nothing.
    new Client(config);
  } catch (error) {
    throw new UserError(`Cannot use DATABASE_URL: ${messageOf(error)}`);
  }
  return config;
}

/** Parameters to append, since the last of a name wins. */
function tlsOverrides(given: URLSearchParams): string {
  // This is libpq's name for the usual authorities. `pg` would open a file of that name.
  if (given.get('sslrootcert') === 'system') return '&sslrootcert=&sslmode=verify-full';
  // `pg` checks the certificate in these modes too, but prints a warning that its next version will not.
  const checksAnyway = ['prefer', 'require', 'verify-ca'].includes(given.get('sslmode') ?? '');
  return checksAnyway && given.get('uselibpqcompat') !== 'true' ? '&sslmode=verify-full' : '';
}

/**
 * Gives a session the settings that we rely on, whatever the server, the role or the URL's `options` say. They are set
 * by a query because PgBouncer refuses them at login.
 */
export async function prepareSession(connection: Connection, idleSeconds: number): Promise<void> {
  const idleMs = Math.ceil(idleSeconds * 1000);
  const wanted = {
    default_transaction_isolation: 'read committed',
    standard_conforming_strings: 'on',
    DateStyle: 'ISO',
    // With these, neither a frozen process nor a vanished host can keep a lock.
    idle_in_transaction_session_timeout: idleMs,
    idle_session_timeout: idleMs,
    tcp_keepalives_idle: 10,
    tcp_keepalives_interval: 5,
    tcp_keepalives_count: 3,
    // A migration, or a wait for the write lock, takes as long as it takes.
    statement_timeout: 0,
    lock_timeout: 0,
    transaction_timeout: 0,
    // A plan prepared while a table was small must not go on scanning it as it grows. Plain index scans, unlike
    // bitmap ones, also mark the dead entries that settled rows leave in the queue's partial indexes.
    enable_seqscan: 'off',
    enable_bitmapscan: 'off',
    jit: 'off',
  };
  // Settings that this version lacks are left out. Every `synchronous_commit` but `off` waits for the disk.
  const query = sql`SELECT pg_backend_pid() AS pid, count(set_config(key, value, false)),
                           set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
                    FROM json_each_text(${json(wanted)}) WHERE current_setting(key, true) IS NOT NULL`;
  connection.backendPid = (await one<{ pid: number }>(connection, query)).pid;
}

/** Why a connection could not be made, and what to do about the usual causes. */
export function cannotConnect(error: unknown): UserError {
  const cause = messageOf(error) || 'connection refused';
  let advice = '';
  if (hasCode(error, 'ERR_TLS_CERT_ALTNAME_INVALID')) {
    advice = ". Use the certificate's host name, or uselibpqcompat=true&sslmode=verify-ca to check only its authority.";
  } else if (!(error instanceof DatabaseError) && /certificate/.test(cause)) {
    advice = ". Add sslrootcert=FILE with its authority's certificate, or use sslmode=no-verify to encrypt unchecked.";
  } else if (/no encryption|SSL required/.test(cause)) {
    advice = '. If it wants TLS, add sslmode=verify-full.';
  }
  return new UserError(`Cannot reach PostgreSQL (DATABASE_URL): ${cause}${advice}`);
}

/** For a start or a command: what PostgreSQL refused, or why it went away, is a message and no stack trace. */
export function explained(error: unknown): unknown {
  if (isDatabaseUnavailable(error)) return cannotConnect(error);
  return error instanceof DatabaseError ? new UserError(`PostgreSQL refused: ${error.message}`) : error;
}
