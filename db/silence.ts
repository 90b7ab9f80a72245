import { DatabaseError } from 'pg';
import type { Logger } from '../runtime/log';
import type { Settings } from '../runtime/settings';
import type { Connection } from './connection';
import { all, sql } from './sql';

/** What an idle connection sends, to learn that the server is there and to show that it is there itself. */
export const PING = 'SELECT';

interface Watched {
  bytesRead: number;
  bytesWritten: number;
  /** How long it has waited with nothing read. It is counted in ticks, so a pause of this process adds nothing. */
  quietMs: number;
  /** Why it is cut at the next tick, unless an answer that was on its way arrives first. */
  doomed?: string;
}

/** Runs `work` on a new connection, and fails if the two together take longer. */
export type Briefly = <T>(timeoutMs: number, work: (connection: Connection) => Promise<T>) => Promise<T>;

/**
 * Cuts connections that have gone silent. No timeout can tell those from a long wait for a lock, so when a query has
 * heard nothing for a while, a new connection asks PostgreSQL whether its backend is still at work. It adds nothing
 * to a query: it only looks at each socket's counters.
 */
export class SilenceWatch {
  private readonly watched = new Map<Connection, Watched>();
  private readonly silenceMs: number;
  private readonly tickMs: number;
  private readonly timer: NodeJS.Timeout;
  /** How long no connection at all has read anything. */
  private allQuietMs = 0;
  private asking = false;

  constructor(
    { silenceSeconds, idleTransactionSeconds }: Settings['database'],
    private readonly briefly: Briefly,
    private readonly log: Logger,
  ) {
    this.silenceMs = silenceSeconds * 1000;
    // An idle connection pings at every second tick, well before the server would end its session.
    this.tickMs = Math.min(silenceSeconds, idleTransactionSeconds) * (1000 / 6);
    this.timer = setInterval(() => this.tick(), this.tickMs).unref();
  }

  add(connection: Connection): void {
    this.watched.set(connection, { bytesRead: 0, bytesWritten: 0, quietMs: 0 });
    connection.once('end', () => this.watched.delete(connection));
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    this.allQuietMs += this.tickMs;
    for (const [connection, state] of this.watched) this.look(connection, state);
    const suspects = [...this.watched].filter(([, { quietMs }]) => quietMs >= this.silenceMs / 3);
    if (suspects.length === 0 || this.asking) return;
    this.asking = true;
    void this.examine(suspects).finally(() => (this.asking = false));
  }

  private look(connection: Connection, state: Watched): void {
    const { bytesRead, bytesWritten, writableEnded } = connection.socket;
    const isWaiting = !connection.readyForQuery || writableEnded;
    if (bytesRead !== state.bytesRead) {
      this.allQuietMs = 0;
      Object.assign(state, { bytesRead, quietMs: 0, doomed: undefined });
    } else if (state.doomed) {
      this.log.warn({ backend: connection.backendPid, reason: state.doomed }, 'gave up a silent database connection');
      this.watched.delete(connection);
      connection.cut(state.doomed);
    } else if (isWaiting) {
      state.quietMs += this.tickMs;
    }
    if (!isWaiting && bytesWritten === state.bytesWritten) connection.query(PING).catch(() => undefined);
    state.bytesWritten = connection.socket.bytesWritten;
  }

  private async examine(suspects: [Connection, Watched][]): Promise<void> {
    const readBefore = suspects.map(([, { bytesRead }]) => bytesRead);
    let isRefused = false;
    const working = await this.briefly(this.silenceMs / 2, findWorkingBackends).catch(
      (error: unknown) => void (isRefused = error instanceof DatabaseError),
    );
    // A server or pooler with no room for one more connection says so, or answers the others. Ask it again later.
    const isUnknown = !working && (isRefused || this.allQuietMs < this.silenceMs / 2);
    for (const [index, [{ backendPid }, state]] of suspects.entries()) {
      if (state.bytesRead !== readBefore[index]) continue;
      if (isUnknown || working?.includes(backendPid ?? 0)) state.quietMs = 0;
      else state.doomed = working ? 'the connection to PostgreSQL was lost' : 'PostgreSQL has gone silent';
    }
  }
}

/** The backends that run a query or wait for a lock. The others are waiting for their clients. */
async function findWorkingBackends(connection: Connection): Promise<number[]> {
  const query = sql`SELECT pid FROM pg_stat_activity
                    WHERE usename = session_user AND pid <> pg_backend_pid() AND wait_event_type IS DISTINCT FROM 'Client'`;
  return (await all<{ pid: number }>(connection, query)).map(({ pid }) => pid);
}
