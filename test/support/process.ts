import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { CLEAN_ENV, MAIN_JS, until } from './basics';

/** One real `trunkline serve`, `gateway` or `worker`. */
export class TrunklineProcess {
  /** Standard output and error together. */
  output = '';
  readonly child;
  /** Gives `[exit code, signal]`. */
  readonly exited: Promise<unknown[]>;

  constructor(args: string[], env: Record<string, string>, launcher: string[] = []) {
    const [program, ...rest] = [...launcher, process.execPath, MAIN_JS, ...args];
    this.child = spawn(program, rest, { env: { ...CLEAN_ENV, ...env } });
    for (const stream of [this.child.stdout, this.child.stderr])
      stream.setEncoding('utf8').on('data', (text) => (this.output += text));
    this.exited = once(this.child, 'exit');
  }

  get alive() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  get url() {
    return /http:\/\/[\d.]+:\d+/.exec(this.output.slice(this.output.indexOf('is ready')))?.[0];
  }

  async ready() {
    await until(() => this.output.includes('is ready') || !this.alive, 100_000);
    if (!this.output.includes('is ready')) throw new Error(`it did not start:\n${this.output}`);
    return this;
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.child.kill(signal);
    return this.exited;
  }
}
