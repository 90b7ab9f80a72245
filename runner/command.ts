import { spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Server } from 'node:net';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { shellWord } from '../core/text';
import { OPEN_PORT_SCRIPT, serveProxy } from './proxy';
import type { Launch } from './sandbox';

/** How long a wrapper has to end its container, and the last output has to arrive. */
const GRACE_MS = 2_000;
const KEPT_COMPLAINT_CHARS = 1_000;
/** A wrapper may have to download an image. */
const START_TIMEOUT_MS = 15 * 60_000;
/** The longest delay that a timer takes. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export interface Command {
  /** For `sh -c`. */
  text: string;
  /** The checkout, on the host. */
  checkout: string;
  /** Where in it the command runs, such as `/app/web`. */
  path: string;
  timeoutSeconds: number;
  signal: AbortSignal;
  onBegin(): void;
  /** Takes standard output and error, in the order written. */
  onOutput(text: string): void;
}

/** `lost` says that the sandbox failed, and nothing about the command. */
export type Ending =
  { outcome: 'exited'; exitCode: number } | { outcome: 'timeout' } | { outcome: 'lost'; reason: string };

/**
 * What runs first inside the sandbox, given the directory, the command and a marker.
 * - Standard input is a lifeline: when the runner closes it or dies, a background shell kills the process group.
 * - The marker tells the command's output and exit code from those of a sandbox that did not start.
 * - The directory is made here, since on the host a symbolic link in its path could lead anywhere.
 */
function prelude(proxied?: boolean): string {
  const openPort = `NODE_EXTRA_CA_CERTS= ${shellWord(process.execPath)} -e ${shellWord(OPEN_PORT_SCRIPT)} || exit
    exec 3>&-; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE`;
  return `read -r _ || { echo 'Standard input did not reach the command. Docker needs -i.' >&2; exit 1; }
    ${proxied ? openPort : ''}
    exec 3<&0 </dev/null 2>&1
    ( (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & )
    exec 3<&-
    printf %s "$3"
    cd ".$1" 2>/dev/null || { mkdir -p ".$1" && cd ".$1"; } || exit
    sh -c "$2"; exit`;
}

function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // The group has ended already.
  }
}

/** Reads a millisecond apart, so that endless output slows the command down and not the runner. */
function readGently(stream: Readable, take: (text: string) => void): void {
  stream.setEncoding('utf8').on('data', (text: string) => {
    take(text);
    stream.pause();
    setTimeout(() => stream.resume(), 1);
  });
}

/** Runs a check's command to its end, and ends all that it started. If `signal` aborts, the ending means nothing. */
export async function runCommand({ argv, env, proxied }: Launch, command: Command): Promise<Ending> {
  command.signal.throwIfAborted();
  const marker = randomUUID();
  const [program, ...args] = [...argv, 'sh', '-c', prelude(proxied), 'sh', command.path, command.text, marker];
  const child = spawn(program ?? '', args, {
    cwd: command.checkout,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', ...(proxied ? ['ipc' as const] : [])],
  }) as ChildProcessWithoutNullStreams;
  child.stdin.on('error', () => undefined).write('\n');
  let closeProxy: (() => void) | undefined;
  child.once('message', (_, port) => (closeProxy = port instanceof Server ? serveProxy(port) : undefined));

  let [began, timedOut, early, complaint] = [false, false, '', ''];
  let killer: NodeJS.Timeout | undefined;
  function stop(): void {
    child.stdin.destroy();
    signalGroup(child, 'SIGTERM');
    killer ??= setTimeout(() => signalGroup(child, 'SIGKILL'), GRACE_MS);
  }
  function timeOut(): void {
    timedOut = true;
    stop();
  }
  let deadline = setTimeout(stop, START_TIMEOUT_MS);
  command.signal.addEventListener('abort', stop);

  readGently(child.stderr, (text) => (complaint = (complaint + text).slice(-KEPT_COMPLAINT_CHARS)));
  readGently(child.stdout, (text) => {
    if (began) return command.onOutput(text);
    const [before = '', after] = (early + text).split(marker);
    early = before.slice(-KEPT_COMPLAINT_CHARS);
    if (after === undefined) return;
    began = true;
    clearTimeout(deadline);
    deadline = setTimeout(timeOut, Math.min(command.timeoutSeconds * 1000, MAX_TIMEOUT_MS));
    command.onBegin();
    command.onOutput(after);
  });

  try {
    const closed = new Promise((resolve) => child.on('close', resolve));
    const [exitCode, signal] = (await once(child, 'exit')) as [number | null, string | null];
    const ranOut = timedOut;
    signalGroup(child, 'SIGKILL');
    // Without bubblewrap, a process that left the group may hold the pipes open for ever.
    await Promise.race([closed, sleep(GRACE_MS, undefined, { ref: false })]);
    if (!began) return { outcome: 'lost', reason: `The sandbox did not start. ${early}${complaint}`.trim() };
    if (ranOut) return { outcome: 'timeout' };
    return exitCode === null
      ? { outcome: 'lost', reason: `The sandbox got ${signal}.` }
      : { outcome: 'exited', exitCode };
  } finally {
    for (const timer of [deadline, killer]) clearTimeout(timer);
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    command.signal.removeEventListener('abort', stop);
    closeProxy?.();
  }
}
