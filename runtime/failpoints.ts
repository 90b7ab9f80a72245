import { existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const directory = process.env.TRUNKLINE_FAILPOINTS;
const LONGEST_HOLD_MS = 120_000;

/**
 * A named place where a test can break the process; inert unless TRUNKLINE_FAILPOINTS names a directory.
 * A file there with the failpoint's name arms it for one hit, in whichever process comes first, and becomes
 * `<name>.hit`. It holds `kill`, `throw`, `hold` (until the `.hit` file is removed) or `throw-always`.
 */
export async function failpoint(name: string): Promise<void> {
  if (!directory) return;
  const armed = join(directory, name);
  const hit = `${armed}.hit`;
  const action = takeAction(armed, hit);
  if (action === 'kill') process.kill(process.pid, 'SIGKILL');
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
