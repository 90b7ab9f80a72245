import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../core/user-error';
import { run } from './programs';

const POLL_MS = 25;
const GRACE_MS = 2_000;
const GIVE_UP_MS = 15_000;

export interface LiveProcess {
  pid: number;
  /** The arguments, joined by spaces. */
  command: string;
}

export async function listProcesses(): Promise<LiveProcess[]> {
  if (process.platform !== 'linux') {
    const { stdout } = await run('ps', ['-axww', '-o', 'pid=,command='], { maxBuffer: Infinity });
    return [...stdout.matchAll(/^ *(\d+) (.*)$/gm)].map(([, pid, command = '']) => ({ pid: Number(pid), command }));
  }
  // Slim containers have no ps. A zombie's command line is empty.
  const processes: LiveProcess[] = [];
  for (const name of (await readdir('/proc')).filter((entry) => /^\d+$/.test(entry))) {
    const command = await readFile(`/proc/${name}/cmdline`, 'utf8').catch(() => '');
    if (command !== '') processes.push({ pid: Number(name), command: command.replaceAll('\0', ' ') });
  }
  return processes;
}

/** Ends the processes that their command line shows to be ours. A pid file cannot show that, as pids are reused. */
export async function endProcesses(isOurs: (command: string) => boolean, signal: NodeJS.Signals): Promise<void> {
  const startedAt = performance.now();
  for (;;) {
    const pids = (await listProcesses()).filter(({ command }) => isOurs(command)).map(({ pid }) => pid);
    if (pids.length === 0) return;
    const elapsedMs = performance.now() - startedAt;
    if (elapsedMs > GIVE_UP_MS) {
      throw new UserError(
        `An earlier start left processes that will not end. End them with: kill -9 ${pids.join(' ')}`,
      );
    }
    for (const pid of pids) {
      try {
        process.kill(pid, elapsedMs < GRACE_MS ? signal : 'SIGKILL');
      } catch {
        // It has just ended, or it is another user's and is reported above.
      }
    }
    await sleep(POLL_MS);
  }
}
