import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Clone, MAIN_JS, newAccount, run, scratch, TrunklineProcess, until } from '../support';

async function processes() {
  const { stdout } = await run('ps', ['-A', '-o', 'pid=,ppid=,stat=']);
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/));
  return rows.filter(([, , state]) => !state.startsWith('Z')).map(([pid, parent]) => ({ pid, parent }));
}

async function descendantsOf(pid: number) {
  const all = await processes();
  const found = [String(pid)];
  for (const parent of found) found.push(...all.filter((one) => one.parent === parent).map((one) => one.pid));
  return found;
}

const started: TrunklineProcess[] = [];
afterAll(() => Promise.all(started.map((one) => one.kill('SIGTERM'))));

function serve(data: string) {
  started.push(new TrunklineProcess(['serve', '--data', data, '--port', '0'], {}));
  return started.at(-1).ready();
}

async function failureOf(flags: string[], env = {}) {
  const args = [MAIN_JS, 'serve', '--data', join(scratch(), 'data'), '--port', '0', ...flags];
  const { code, stdout, stderr } = await run(process.execPath, args, { env });
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(/^trunkline: .*\n$/);
  return stderr;
}

test('with no settings it serves, Ctrl-C leaves no process, and the next start has the data', async () => {
  const home = scratch();
  const data = join(home, "the user's data");
  const first = await serve(data);
  const token = readFileSync(join(data, 'admin-token'), 'utf8').trim();
  expect(statSync(join(data, 'admin-token')).mode & 0o777).toBe(0o600);
  expect(first.output).not.toContain(token);
  expect((await fetch(`${first.url}/readyz`)).status).toBe(200);
  expect(await (await fetch(/Temporal UI +(\S+)/.exec(first.output)[1])).text()).toContain('<html');

  const pasted = first.output.match(/^ {2}(node|git clone|echo) .*/gm).join('\n');
  expect(await run('sh', ['-ec', pasted], { cwd: home, env: newAccount() })).toMatchObject({ ok: true });
  const hello = new Clone(join(home, 'hello'));
  expect(await failureOf(['--data', data])).toContain(data);

  const family = await descendantsOf(first.child.pid);
  expect(family.length).toBeGreaterThan(4);
  expect(await first.kill('SIGINT')).toEqual([0, null]);
  await until(async () => !(await processes()).some(({ pid }) => family.includes(pid)));
  expect(first.output).not.toMatch(/"level":"error"/);

  const second = await serve(data);
  const again = await Clone.from(`${second.url.replace('://', `://admin:${token}@`)}/hello.git`);
  expect(await again.head()).toBe(await hello.head());
  await again.commitAndPush({ more: 'work' });
}, 300_000);

describe('one line says what stops the start', () => {
  const outside = { DATABASE_URL: process.env.TEST_DATABASE_URL, TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS };

  test('no git', async () => {
    expect(await failureOf([], { PATH: scratch() })).toContain('needs git 2.39 or later, and PATH has no git');
  });

  test('no PostgreSQL or Temporal where the settings say', async () => {
    const nowhere = join(scratch(), 'nothing');
    const programs = { TRUNKLINE_PROGRAMS_POSTGRES: nowhere, TRUNKLINE_PROGRAMS_TEMPORAL: nowhere };
    expect(await failureOf([], { ...outside, ...programs, DATABASE_URL: '' })).toMatch(/PostgreSQL.*nothing/);
    expect(await failureOf([], { ...outside, ...programs, TEMPORAL_ADDRESS: '' })).toMatch(/Temporal.*nothing/);
  });

  test('a database that does not exist', async () => {
    const DATABASE_URL = outside.DATABASE_URL.replace(/\/trunkline(\?|$)/, '/absent$1');
    expect(await failureOf([], { ...outside, DATABASE_URL })).toContain('"absent" does not exist');
  });

  test('a taken port', async () => {
    const taken = createServer().listen(0, '127.0.0.1');
    await once(taken, 'listening');
    const { port } = taken.address() as AddressInfo;
    const complaint = await failureOf(['--port', `${port}`]).finally(() => taken.close());
    expect(complaint).toContain(`Port ${port} on 127.0.0.1 is taken. Choose another with --port.`);
  });

  test('a wrong setting', async () => {
    expect(await failureOf([], { TRUNKLINE_PUSH_POLICY: 'open' })).toMatch(/pushPolicy: .*"trunk"\|"review"/);
  });
});
