import { appendFileSync, existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const directory = process.env.TRUNKLINE_FAILPOINTS;
const LONGEST_HOLD_MS = 120_000;

/**
 * A named place where a test can break the process; inert unless TRUNKLINE_FAILPOINTS names a directory.
 * A file there with the failpoint's name arms it for one hit, in whichever process comes first, and becomes
 * `<name>.hit`. It holds `kill`, `freeze` (until SIGCONT), `hold` (until the `.hit` file is removed), `throw` or
 * `throw-always`. While a file named `trace` is there, each failpoint that is passed adds its name to it.
 */
export async function failpoint(name: string): Promise<void> {
  if (!directory) return;
  const trace = join(directory, 'trace');
  if (existsSync(trace)) appendFileSync(trace, `${name}\n`);
  const armed = join(directory, name);
  const hit = `${armed}.hit`;
  const action = takeAction(armed, hit);
  if (action === 'kill') process.kill(process.pid, 'SIGKILL');
  if (action === 'freeze') process.kill(process.pid, 'SIGSTOP');
  if (action?.startsWith('throw')) throw new Error(`failpoint ${name}`);
  const until = Date.now() + LONGEST_HOLD_MS;
  while (action === 'hold' && existsSync(hit) && Date.now() < until) await sleep(20);
}

function takeAction(armed: string, hit: string): string | undefined {
  if (!existsSync(armed)) return undefined;
  try {
    const action = readFileSync(armed, 'utf8');
    if (action !== 'throw-always') renameSync(armed, hit);
    return action;
  } catch {
    return undefined; // Another process took it first.
  }
}
