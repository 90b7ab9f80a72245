import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newAccount, run, scratch, TestServer, until, useCrashServer } from '../support';
import { holdRound, metrics, probe, queuePush } from '../operations/support';

const failing = async (url) => JSON.parse((await probe(url, '/readyz')).text).failing.join();
const doctor = async (server, ...flags) => {
  const { checks } = JSON.parse((await server.cli(['doctor', '--json', ...flags])).stdout);
  return Object.fromEntries(checks.map((check) => [check.name, check]));
};

describe('a gateway and a worker', () => {
  const server = useCrashServer({ settings: { workerPort: 0, queue: { stuckTimeoutSeconds: 1 } } });

  test('are ready, and the worker answers probes and nothing else', async () => {
    for (const url of [server.url, server.worker.url]) {
      await until(async () => (await probe(url, '/readyz')).status === 200);
      expect((await probe(url, '/healthz')).status).toBe(200);
    }
    expect((await probe(server.worker.url, '/api/v1/openapi.json')).status).toBe(404);
    expect(await server.cli(['doctor'])).toMatchObject({ code: 0, stdout: expect.stringMatching(/queue +ok +open/) });
  });

  test('show a stuck round in the gauges, readiness and doctor, and count what lands', async () => {
    const clone = await server.clone('/behind');
    const round = await holdRound(server, '/stuck');
    const { pushed } = await queuePush(server, '/behind', clone);
    await until(async () => (await failing(server.url)) === 'lock');
    const during = await metrics(server.url);
    expect(during).toMatchObject({ trunkline_queue_depth: 2, trunkline_workers: 1, trunkline_database_up: 1 });
    expect(during.trunkline_lock_age_seconds).toBeGreaterThanOrEqual(1);
    expect(during.trunkline_queue_oldest_seconds).toBeGreaterThanOrEqual(1);
    expect((await doctor(server)).lock).toMatchObject({
      ok: false,
      detail: expect.stringContaining(`${server.worker.child.pid}`),
    });
    expect((await server.cli(['recover'])).stdout).toContain('left alone');

    await Promise.all([round.release(), pushed]);
    await until(async () => (await metrics(server.worker.url))['trunkline_outcomes_total{code="OK"}'] === 2);
    const after = await metrics(server.worker.url);
    expect(after).toMatchObject({
      trunkline_queue_depth: 0,
      trunkline_queue_wait_seconds_count: 2,
      trunkline_round_rows_sum: 2,
      trunkline_lock_hold_seconds_count: 2,
    });
    expect(after.trunkline_round_seconds_sum).toBeGreaterThanOrEqual(1);
    expect(Object.keys(after).filter((name) => !name.startsWith('trunkline_'))).toEqual([]);
  });

  test('are not ready while the queue is paused or stopped', async () => {
    const clone = await server.clone('/refused');
    await clone.commit({ a: '1' });
    await server.api('POST', '/queue/pause');
    expect(await probe(server.url, '/readyz')).toEqual({ status: 503, text: '{"ready":false,"failing":["queue"]}' });
    expect(await metrics(server.url)).toMatchObject({ trunkline_queue_paused: 1 });
    await server.api('POST', '/queue/resume');

    await server.sql("UPDATE views SET commit = upper(commit) WHERE path = '/'");
    expect(await clone.tryPush()).toMatchObject({ refusal: 'QUEUE_BYPASS_DETECTED' });
    expect(await failing(server.url)).toBe('queue');
    await until(async () => (await metrics(server.worker.url)).trunkline_cas_failures_total === 1);
    expect(await metrics(server.worker.url)).toMatchObject({
      trunkline_queue_hard_stopped: 1,
      'trunkline_outcomes_total{code="QUEUE_BYPASS_DETECTED"}': 1,
    });
    await server.sql("UPDATE views SET commit = lower(commit) WHERE path = '/'");
    expect((await server.cli(['queue', 'clear-hard-stop'])).stdout).toContain('The queue is open.');
    expect(await failing(server.url)).toBe('');
  });

  test('are not ready once the worker has died, though Temporal still lists it', async () => {
    await server.worker.kill();
    await server.sql("UPDATE workers SET seen_at = seen_at - interval '10 seconds'");
    expect(await failing(server.url)).toContain('workers');
    expect(await server.cli(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('trunkline worker'),
    });
  });

  test('do not start under another pushPolicy while the queue has rows', async () => {
    await server.sql(`INSERT INTO queue (operation_id, attempt, kind, path, requester, change, deadline)
                      VALUES ('waiting', 1, 'push', '/waiting', 'admin', '{}', now() + interval '1 hour')`);
    server.options.settings.pushPolicy = 'review';
    await expect(server.spawn('gateway').ready()).rejects.toThrow('pushPolicy cannot change from trunk to review');
  });

  test('still answer probes without PostgreSQL', async () => {
    await server.sql('ALTER TABLE queue_control RENAME TO away');
    expect(await failing(server.url)).toContain('postgres');
    expect(await metrics(server.url)).toMatchObject({ trunkline_database_up: 0 });
  });
});

describe('a first start', () => {
  const server = new TestServer({ settings: { auth: { tokens: [] } } });
  beforeAll(() => server.create());
  afterAll(() => server.stop());
  const paste = (name) => {
    const commands = server.main.output
      .slice(server.main.output.indexOf('Land a first push'))
      .split('\n')
      .filter((line) => line.startsWith('  '));
    return run('sh', ['-ec', commands.join('\n')], { cwd: scratch(name), env: newAccount() });
  };

  test('prints commands that work when pasted', async () => {
    expect(await paste('first')).toMatchObject({ code: 0, stderr: expect.stringContaining('HEAD -> main') });
  });

  test('finishes a running round on SIGTERM, answers its push, and takes nothing new', async () => {
    server.failpoints.arm('land.locked', 'hold');
    const pushed = paste('second');
    await server.failpoints.reached('land.locked');
    const exited = server.main.kill('SIGTERM');
    await until(() =>
      probe(server.url, '/healthz').then(
        ({ status }) => status === 503,
        () => true,
      ),
    );
    server.failpoints.release('land.locked');
    expect(await pushed).toMatchObject({ code: 0 });
    expect(await exited).toEqual([0, null]);
    expect(await server.sql('SELECT FROM workers')).toEqual([]);
  });

  test('is examined by doctor once it is down', async () => {
    const config = join(server.home, 'down.yaml');
    const { TEST_TEMPORAL_ADDRESS } = process.env;
    const examine = async (text, env) => {
      writeFileSync(config, text);
      return (await server.cli(['doctor', '--config', config, '--data', server.dataDir], { env })).stdout;
    };
    const sound = await examine('port: 0', {
      DATABASE_URL: server.databaseUrl,
      TEMPORAL_ADDRESS: TEST_TEMPORAL_ADDRESS,
    });
    expect(sound.match(/^\w+(?= +PROBLEM)/gm)).toEqual(['server']);
    expect(await examine('prot: 0', {})).toMatch(/settings +PROBLEM.*prot/);
    const unsound = await examine(`port: ${TEST_TEMPORAL_ADDRESS.split(':')[1]}\nlimits: {freeDiskBytes: ${2 ** 52}}`, {
      DATABASE_URL: server.databaseUrl.replace(server.name, 'absent'),
      TEMPORAL_ADDRESS: TEST_TEMPORAL_ADDRESS,
      TEMPORAL_NAMESPACE: 'absent',
    });
    expect(unsound.match(/^\w+(?= +PROBLEM)/gm)).toEqual(['server', 'port', 'postgres', 'temporal', 'disk']);
  });
});
