import type { Logger } from '../../runtime/log';

/** A server process from start to exit: whatever it starts is stopped in reverse, on a signal or a failure. */
export class Lifetime {
  private readonly stops: (() => Promise<unknown>)[] = [];
  private readonly controller = new AbortController();
  private failure?: Error;

  constructor(private readonly log: Logger) {}

  get stopping(): AbortSignal {
    return this.controller.signal;
  }

  onStop(stop: () => Promise<unknown>): void {
    this.stops.push(stop);
  }

  /** Starts something that has to be stopped. */
  async own<T extends { stop(): Promise<unknown> }>(starting: Promise<T>): Promise<T> {
    const started = await starting;
    this.onStop(() => started.stop());
    return started;
  }

  /** Shuts the process down if this background work fails. */
  dependOn(running: Promise<unknown>): void {
    running.catch((error: Error) => {
      if (!this.stopping.aborted) this.failure = error;
      this.controller.abort();
    });
  }

  async run(start: () => Promise<void>): Promise<void> {
    // npm passes on a Ctrl-C that the terminal has already sent here, so a second signal means nothing more.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => this.controller.abort());
    const stopped = new Promise((resolve) => this.stopping.addEventListener('abort', resolve));
    try {
      await start();
      await stopped;
      if (this.failure) throw this.failure;
      this.log.info('stopping: taking nothing new, and finishing what is under way');
    } finally {
      this.controller.abort();
      for (const stop of this.stops.reverse()) {
        await stop().catch((error: unknown) => this.log.warn({ err: error }, 'a part did not stop cleanly'));
      }
    }
  }
}
