import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { lockDataDir } from '../../cli/embedded/lock';
import { listProcesses } from '../../cli/embedded/processes';
import { UserError } from '../../core/user-error';
import {
  afterTest,
  isAlive,
  pidOf,
  postgresIn,
  scratchDir,
  sql,
  TEMPORAL_SETTINGS,
  temporalIn,
  until,
} from './support';

async function startOwner(dataDir) {
  const args = [join(__dirname, 'owner.mjs'), JSON.stringify({ dataDir, ...TEMPORAL_SETTINGS })];
  const owner = spawn(process.execPath, args, { detached: true, stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(owner, 'exit');
  const lines = createInterface(owner.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const kill = async () => {
    owner.kill('SIGKILL');
    await exited;
  };
  afterTest(kill);
  const addresses = JSON.parse(await nextLine());
  return {
    ...addresses,
    pid: owner.pid,
    kill,
    nextLine,
    children: ['postgres', 'temporal'].map((name) => pidOf(dataDir, name)),
  };
}

const living = (pids) => Promise.all(pids.map(isAlive));

test('a second lock is refused until the first is released', async () => {
  const dataDir = join(scratchDir(), 'new');
  const first = await lockDataDir(dataDir);

  await expect(lockDataDir(dataDir)).rejects.toThrow(UserError);

  await first.release();
  await (await lockDataDir(dataDir)).release();
});

test('the services sit out Ctrl-C, but end with a killed owner, whose lock is freed', async () => {
  const dataDir = scratchDir();
  const owner = await startOwner(dataDir);
  await expect(lockDataDir(dataDir)).rejects.toThrow(`Another trunkline (pid ${owner.pid})`);

  process.kill(-owner.pid, 'SIGINT');
  expect(await owner.nextLine()).toBe('interrupted');
  await sql(owner.url, 'SELECT');
  await fetch(owner.uiUrl);
  expect(await living(owner.children)).toEqual([true, true]);

  await owner.kill();
  await (await lockDataDir(dataDir)).release();
  await until(async () => !(await living(owner.children)).includes(true));
});

test('a start ends the services that a killed owner left running', async () => {
  const dataDir = scratchDir();
  const owner = await startOwner(dataDir);
  await sql(owner.url, "CREATE TABLE notes AS SELECT 'kept' AS note");
  const watchdog = new RegExp(`^/bin/sh -c read _; kill -s \\w+ (${owner.children.join('|')})\\b`);
  for (const { pid, command } of await listProcesses()) if (watchdog.test(command)) process.kill(pid, 'SIGKILL');
  await owner.kill();
  expect(await living(owner.children)).toEqual([true, true]);

  const [postgres, temporal] = await Promise.all([postgresIn(dataDir), temporalIn(dataDir)]);

  expect(await living(owner.children)).toEqual([false, false]);
  expect(await sql(postgres.url, 'TABLE notes')).toEqual([{ note: 'kept' }]);
  expect(temporal.uiUrl).toBe(owner.uiUrl);
});
