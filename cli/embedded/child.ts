import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync, renameSync, statSync } from 'node:fs';

const ROTATE_LOG_BYTES = 10 * 1024 * 1024;
const QUOTED_LINES = 8;
const QUOTED_LINE_CHARS = 500;

export interface Command {
  file: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  uid?: number;
  gid?: number;
}

export interface Child {
  pid: number | undefined;
  /** Says how it ended; never rejects. */
  ended: Promise<string>;
  isRunning(): boolean;
  /** The end of what this run has logged. */
  lastOutput(): string;
  stop(timeoutMs: number): Promise<void>;
}

/** The child has a session of its own, out of reach of Ctrl-C, yet gets `stopSignal` if this process dies. */
export function spawnChild({ file, args, ...options }: Command, logFile: string, stopSignal: NodeJS.Signals): Child {
  if (sizeOf(logFile) > ROTATE_LOG_BYTES) renameSync(logFile, `${logFile}.old`);
  const logOffset = sizeOf(logFile);
  const output = openSync(logFile, 'a', 0o600);
  const child = spawn(file, args, { ...options, cwd: '/', detached: true, stdio: ['ignore', output, output] });
  closeSync(output);

  const watchdog = child.pid === undefined ? undefined : spawnWatchdog(child.pid, stopSignal);
  const watchdogEnded = watchdog && endOf(watchdog);
  let running = true;
  const ended = endOf(child).then(async (how) => {
    running = false;
    watchdog?.kill('SIGKILL');
    await watchdogEnded;
    return how;
  });

  return {
    pid: child.pid,
    ended,
    isRunning: () => running,
    lastOutput: () => {
      const lines = readFileSync(logFile).subarray(logOffset).toString().trim().split('\n');
      return lines
        .slice(-QUOTED_LINES)
        .map((line) => line.slice(0, QUOTED_LINE_CHARS))
        .join('\n');
    },
    stop: async (timeoutMs) => {
      child.kill(stopSignal);
      const timer = setTimeout(() => child.kill('SIGKILL'), timeoutMs);
      await ended;
      clearTimeout(timer);
    },
  };
}

/** Nothing is ever written to the pipe: `read` returns when the kernel closes our end of it. */
function spawnWatchdog(pid: number, signal: NodeJS.Signals): ChildProcess {
  const script = `read _; kill -s ${signal.replace('SIG', '')} ${pid}`;
  return spawn('/bin/sh', ['-c', script], { cwd: '/', env: {}, detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
}

function endOf(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    child.on('error', (error) => resolve(error.message));
    child.once('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
  });
}

function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}
