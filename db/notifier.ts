import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from './database';
import { run, sql, type Db } from './sql';

const CHANNEL = 'trunkline';
const RECONNECT_MS = 500;

/** A topic is an operation's id or one of these. */
export const TOPICS = {
  /** A round has ended, or the queue was started again. */
  round: 'round',
  /** The outbox has new events. */
  outbox: 'outbox',
  /** A blocked proposal is due for a look. */
  wakeups: 'wakeups',
  /** A purge has deleted objects that a process may have cached. */
  purged: 'purged',
};

/** Remembers news that came while its owner was busy. */
export class Watch {
  private pending = false;
  private wake?: () => void;

  constructor(readonly close: () => void) {}

  ring(): void {
    this.pending = true;
    this.wake?.();
  }

  /** Whether there was news. It waits no longer than the timeout, nor past any of `others`. */
  async next(timeoutMs: number, ...others: Promise<unknown>[]): Promise<boolean> {
    if (!this.pending) {
      let timer: NodeJS.Timeout | undefined;
      const rung = new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, Math.max(0, timeoutMs));
      });
      await Promise.race([rung, ...others]);
      clearTimeout(timer);
    }
    return this.take();
  }

  /** Whether there was news, without waiting. */
  take(): boolean {
    const hadNews = this.pending;
    this.pending = false;
    return hadNews;
  }
}

/** Wakes waiters, here at once and in other processes by NOTIFY. It only saves time: every waiter also polls. */
export class Notifier {
  private readonly origin = randomBytes(6).toString('hex');
  private readonly watches = new EventEmitter().setMaxListeners(0);
  private closed = false;

  constructor(private readonly database: Database) {
    void this.keepListening();
  }

  watch(topic: string): Watch {
    const ring = (): void => watch.ring();
    const watch = new Watch(() => this.watches.off(topic, ring));
    this.watches.on(topic, ring);
    return watch;
  }

  /** Calls `listener` at all news of a topic, and whenever some may have been missed. */
  on(topic: string, listener: () => void): void {
    this.watches.on(topic, listener);
  }

  /** Other processes hear when the transaction commits. Call `tellHere` after that. */
  async tellOthers(db: Db, topics: string[]): Promise<void> {
    await run(db, sql`SELECT pg_notify(${CHANNEL}, ${[this.origin, ...topics].join(' ')})`);
  }

  tellHere(topics: string[]): void {
    for (const topic of topics) this.watches.emit(topic);
  }

  /** Tells every process, this one too, when the transaction commits. */
  async tellAll(db: Db, topics: string[]): Promise<void> {
    await run(db, sql`SELECT pg_notify(${CHANNEL}, ${['*', ...topics].join(' ')})`);
  }

  /** Closing the database then ends its connection. */
  stop(): void {
    this.closed = true;
  }

  private async keepListening(): Promise<void> {
    while (!this.closed) {
      await this.listen().catch((error: unknown) =>
        this.database.log.debug({ err: error }, 'lost the connection that listens for notifications'),
      );
      await sleep(RECONNECT_MS, undefined, { ref: false });
    }
  }

  /** Listens until the connection breaks. */
  private async listen(): Promise<void> {
    const listener = await this.database.connect();
    listener.on('notification', ({ payload = '' }) => {
      const [origin, ...topics] = payload.split(' ');
      if (origin !== this.origin) this.tellHere(topics);
    });
    // Whatever was announced while nobody listened is lost, so every waiter looks again.
    const wakeAll = (): void => this.tellHere(this.watches.eventNames().map(String));
    try {
      await Promise.all([once(listener, 'end'), listener.query(`LISTEN ${CHANNEL}`).then(wakeAll)]);
    } finally {
      listener.cut('it no longer listens');
    }
  }
}
