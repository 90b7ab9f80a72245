/**
 * Keeps a process from running more workflows at once than it can finish in time. Past that point their tasks time out
 * and are replayed, so more load lands fewer pushes. Waiting here costs nothing, and keeps the order of arrival.
 */
export class Pace {
  private running = 0;
  private readonly waiting = new Set<() => void>();

  /** A turn lapses after `longestTurnMs`: a workflow that takes so long is waiting for something, and using no CPU. */
  constructor(
    private readonly atOnce: number,
    private readonly longestTurnMs: number,
  ) {}

  /** Resolves when it is the caller's turn, or when `done` fires, which also ends the turn. */
  turn(done: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const begin = (): void => {
        this.waiting.delete(begin);
        this.count(done);
        resolve();
      };
      if (done.aborted || this.running < this.atOnce) return begin();
      this.waiting.add(begin);
      done.addEventListener('abort', () => this.waiting.has(begin) && begin());
    });
  }

  /** Gives a turn at once, for a workflow that is already running. */
  count(done: AbortSignal): void {
    if (done.aborted) return;
    const end = (): void => {
      clearTimeout(timer);
      done.removeEventListener('abort', end);
      const [next] = this.waiting;
      if (--this.running < this.atOnce) next?.();
    };
    const timer = setTimeout(end, this.longestTurnMs).unref();
    done.addEventListener('abort', end);
    this.running++;
  }
}
