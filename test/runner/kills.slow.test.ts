import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { commitAndPropose, untilState } from '../proposals/support';
import { scratch, until } from '../support';
import { gate, useRunners } from './runners';
import { sleeper } from './support';

const { server, spawnRunner, checked, runsOf, logOf } = useRunners({ runs: { silenceSeconds: 4 } });
const patient = useRunners({ runs: { silenceSeconds: 15 } });

test.each(['runner.claimed', 'runner.checkedOut', 'runner.ran', 'runner.logged'])(
  'a runner that is killed at %s fails no check, and the next one clears what it left',
  async (step) => {
    const [failpoints, XDG_CACHE_HOME] = [scratch('failpoints'), scratch()];
    writeFileSync(join(failpoints, step), 'kill');
    const { id } = await commitAndPropose(await checked(`/${step}`, 'echo fine'), { new: 'new' });
    const first = spawnRunner([], { env: { XDG_CACHE_HOME, TRUNKLINE_FAILPOINTS: failpoints } });
    expect(await first.exited).toEqual([null, 'SIGKILL']);

    const second = spawnRunner([], { env: { XDG_CACHE_HOME } });

    await untilState(server, id, 'integrated');
    expect(await runsOf(id)).toMatchObject([{ state: 'passed', flaky: false }]);
    await second.kill('SIGTERM');
    expect(readdirSync(join(XDG_CACHE_HOME, 'trunkline/runners'), { recursive: true })).toEqual(['1', '1/runner.lock']);
  },
);

test.each(['SIGKILL', 'SIGTERM'] as const)(
  'a runner that gets %s leaves no process, and fails no check',
  async (signal) => {
    const [sleep, { flags, script, open }] = [sleeper(), gate()];
    const clone = await checked(`/${signal}`, `setsid ${sleep.command} & ${script}`);
    const first = spawnRunner(flags);
    const { id } = await commitAndPropose(clone, { new: 'new' });
    await until(() => sleep.count() === 1);

    await first.kill(signal);
    await until(() => sleep.count() === 0);
    if (signal === 'SIGTERM')
      expect(await runsOf(id)).toMatchObject([{ state: 'queued', reason: 'its runner was stopped' }]);
    open();
    spawnRunner(flags);

    await untilState(server, id, 'integrated');
    expect(await runsOf(id)).toMatchObject([{ state: 'passed', flaky: false }]);
  },
);

test("a runner that is killed is not taken for a timeout, though the check's time runs out before it is missed", async () => {
  const clone = await patient.checked('/late', 'echo begun; sleep 1', { timeoutSeconds: 3 });
  const failpoints = scratch('failpoints');
  writeFileSync(join(failpoints, 'runner.logged'), 'kill');
  const { id } = await commitAndPropose(clone, { new: 'new' });

  await patient.spawnRunner([], { env: { TRUNKLINE_FAILPOINTS: failpoints } }).exited;
  const [run] = await until(async () => {
    const runs = await patient.runsOf(id);
    return runs[0].state !== 'running' && runs;
  });

  expect(run).toMatchObject({ state: 'queued', reason: 'its runner fell silent' });
});

test('a runner outlives a server that is killed, and reports what it finished meanwhile', async () => {
  const { flags, script, open } = gate();
  const clone = await checked('/outlived', `echo before; ${script}; echo after`);
  const runner = spawnRunner(flags);
  const { id } = await commitAndPropose(clone, { new: 'new' });
  await until(async () => (await logOf(id)) === 'before\n');

  await server.main.kill();
  open();
  await until(() => runner.output.includes('Trying again'));
  await server.restart();

  await untilState(server, id, 'integrated');
  expect(await logOf(id)).toMatch(/before\nafter\n$/);
});
