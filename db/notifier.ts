import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { Client, type ClientConfig } from 'pg';
import type { Logger } from '../runtime/log';
import { run, sql, type Db } from './sql';

const CHANNEL = 'trunkline';
const RECONNECT_MS = 500;

/** A topic is an operation's id or one of these. */
export const TOPICS = {
  /** A round has ended, or the queue was started again. */
  round: 'round',
  /** The outbox has new events. */
  outbox: 'outbox',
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
  private listener?: Client;
  private retry?: NodeJS.Timeout;
  private closed = false;

  constructor(
    private readonly config: ClientConfig,
    private readonly log: Logger,
  ) {
    void this.listen();
  }

  watch(topic: string): Watch {
    const ring = (): void => watch.ring();
    const watch = new Watch(() => this.watches.off(topic, ring));
    this.watches.on(topic, ring);
    return watch;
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

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.retry);
    await this.listener?.end();
  }

  private async listen(): Promise<void> {
    const listener = (this.listener = new Client(this.config));
    const again = (error: unknown): void => {
      if (this.closed || this.listener !== listener) return;
      this.log.debug({ err: error }, 'lost the connection that listens for notifications');
      this.listener = undefined;
      listener.end().catch(() => undefined);
      this.retry = setTimeout(() => void this.listen(), RECONNECT_MS);
    };
    listener.on('error', again);
    listener.on('notification', ({ payload = '' }) => {
      const [origin, ...topics] = payload.split(' ');
      if (origin !== this.origin) this.tellHere(topics);
    });
    try {
      await listener.connect();
      await listener.query(`LISTEN ${CHANNEL}`);
    } catch (error) {
      again(error);
    }
  }
}
