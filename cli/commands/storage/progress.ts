const TERMINAL_EVERY_MS = 100;
const LOG_EVERY_MS = 5000;

/** One line on standard error. A terminal sees it change in place; a log gets each new phase, and a line now and then. */
export class ProgressLine {
  private shown = '';
  private shownAt = 0;

  show(text: string): void {
    const { stderr } = process;
    const phaseOf = (line: string): string => line.replace(/[\d.]+( \w*B)?/g, '');
    const isDue = Date.now() - this.shownAt >= (stderr.isTTY ? TERMINAL_EVERY_MS : LOG_EVERY_MS);
    if (text === this.shown || (!isDue && phaseOf(text) === phaseOf(this.shown))) return;
    stderr.write(stderr.isTTY ? `\r${text}\x1b[K` : `${text}\n`);
    [this.shown, this.shownAt] = [text, Date.now()];
  }

  /** Runs `work`, and clears the line however that ends. */
  static async during<T>(work: (line: ProgressLine) => Promise<T>): Promise<T> {
    try {
      return await work(new ProgressLine());
    } finally {
      if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
    }
  }
}
