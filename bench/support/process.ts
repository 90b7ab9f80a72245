import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { onCleanUp, throwIfEnding } from './cleanup';
import { CLEAN_ENV, until } from './run';

const STOP_GRACE_MS = 20_000;

/** A long-running program whose output goes to a file. Clean-up stops it. */
export class ServerProcess {
  readonly exited: Promise<unknown>;
  private readonly child: ChildProcess;

  constructor(
    [program, ...args]: [string, ...string[]],
    readonly logFile: string,
    options: { env?: NodeJS.ProcessEnv; uid?: number; gid?: number } = {},
  ) {
    throwIfEnding();
    const log = openSync(logFile, 'w');
    this.child = spawn(program, args, {
      ...options,
      env: { ...CLEAN_ENV, ...options.env },
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    this.exited = once(this.child, 'exit');
    onCleanUp(() => this.stop());
  }

  get pid(): number {
    return this.child.pid ?? NaN;
  }

  get alive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  get output(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  /** Waits for a line of output, and gives the pattern's first group. It throws if the process ends first. */
  async printed(pattern: RegExp): Promise<string> {
    await until(`a server prints ${pattern}`, () => !this.alive || pattern.test(this.output));
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`A server did not start:\n${this.output}`);
    return match[1] ?? match[0];
  }

  /** As `kill -9`. */
  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exited;
  }

  freeze(): void {
    this.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.child.kill('SIGCONT');
  }

  async stop(): Promise<void> {
    this.thaw();
    this.child.kill('SIGTERM');
    const timer = setTimeout(() => this.child.kill('SIGKILL'), STOP_GRACE_MS);
    await this.exited;
    clearTimeout(timer);
  }
}
