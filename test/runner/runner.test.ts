import { createHash } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { commitAndPropose, setPolicy, untilState } from '../proposals/support';
import { noise, scratch, TrunklineProcess, until, type Files } from '../support';
import { gate, useRunners } from './runners';
import { sleeper } from './support';

const { server, runners, spawnRunner, checked, runsOf, logOf } = useRunners();

/** Root takes another uid in a user namespace, and keeps its files. */
const AS_USER = process.getuid() === 0 ? ['unshare', '--user', '--map-user=1000', '--map-group=1000'] : [];

test('a change lands once its check has passed on its footprint, with LFS files and the tree before it', async () => {
  const content = noise(5000);
  const oid = createHash('sha256').update(content).digest('hex');
  const headers = { Authorization: `Bearer ${server.secret()}` };
  await fetch(`${server.url}/.git/info/lfs/objects/${oid}?size=5000`, { method: 'PUT', headers, body: content });
  await server.seed('/libs/log', {
    model: `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize 5000\n`,
  });
  await server.seed('/libs/other', { unseen: '' });
  const script = 'pwd; git ls-files --full-name :/; git diff --name-only HEAD^ HEAD; sha256sum <../libs/log/model';
  const clone = await checked('/app', script, { inputs: ['/libs/log'], incremental: true });
  spawnRunner();

  const pushed = await commitAndPropose(clone, { new: 'new' }, 'wait');

  expect(pushed).toMatchObject({ ok: true });
  expect(await server.files('/app')).toEqual(['check.sh', 'new']);
  expect(await logOf(pushed.id)).toBe(`/checkout/app\napp/check.sh\napp/new\nlibs/log/model\napp/new\n${oid}  -\n`);
});

test("a failure's log reaches git push, and a retry that passes lands the change", async () => {
  const { flags, open } = gate();
  const clone = await checked('/flaky', `test -e ${flags[1]}/open || { echo 'expected 2, got 3' >&2; exit 3; }`);
  spawnRunner(flags);

  const pushed = await commitAndPropose(clone, { new: 'new' }, 'wait');
  const [{ id }] = await runsOf(pushed.id);

  expect(pushed.refusal).toBe('CHECK_FAILED');
  expect(pushed.stderr).toContain('expected 2, got 3');
  expect(pushed.stderr).toContain(`trunkline run log ${id}`);
  expect((await server.cli(['run', 'show', `${id}`])).stdout).toMatch(/state +failed\nreason +it exited with 3/);

  open();
  expect(await server.cli(['run', 'retry', `${id}`], { as: 'dev' })).toMatchObject({ code: 0 });
  await untilState(server, pushed.id, 'integrated');
  expect((await server.cli(['run', 'list', '--path', '/flaky'])).stdout).toMatch(/test +passed \(flaky\)/);
});

test('the train and the log can be watched, and cancelling a run ends its processes', async () => {
  const sleep = sleeper();
  const pushed = await commitAndPropose(await checked('/slow', `echo working; ${sleep.command}`), { new: 'new' });
  expect((await server.cli(['train', '/slow'])).stdout).toMatch(new RegExp(`^1 +${pushed.id} +dev +Change new`, 'm'));
  const env = { TRUNKLINE_URL: server.url, TRUNKLINE_TOKEN: server.secret('dev') };
  const watcher = new TrunklineProcess(['train', '/slow', '--watch'], env);
  runners.push(watcher);
  const { id } = await until(async () => (await runsOf(pushed.id))[0]);
  const follower = new TrunklineProcess(['run', 'log', `${id}`, '--follow'], env);
  spawnRunner();
  await until(() => follower.output === 'working\n' && watcher.output.includes(`${id} running`) && sleep.count() === 1);

  await server.cli(['run', 'cancel', `${id}`], { as: 'dev' });

  expect(await follower.exited).toEqual([0, null]);
  await until(() => sleep.count() === 0 && watcher.output.includes('No proposal is waiting.'));
});

test('a check that goes on too long fails, and its endless output is cut', async () => {
  spawnRunner();
  const pushed = await commitAndPropose(await checked('/loud', 'yes', { timeoutSeconds: 2 }), { new: 'new' }, 'wait');

  expect(pushed.stderr).toContain('it timed out');
  expect(await logOf(pushed.id)).toMatch(/^[y\n]{1048576}\[\d+ bytes of output were left out here\]\n[y\n]{262144}$/);
});

test.each([
  ['this user', []],
  ['an ordinary user', AS_USER],
])("under a runner that is %s, a run finds neither the token nor the server's data", async (name, launcher) => {
  const home = scratch('home');
  writeFileSync(join(home, 'token'), server.secret('ci'));
  writeFileSync(join(server.dataDir, 'planted'), server.secret('ci'));
  const XDG_CACHE_HOME = scratch();
  // Even a directory that holds the data may be on PATH.
  const env = { HOME: home, XDG_CACHE_HOME, PATH: `${process.env.PATH}:${server.dataDir}:${home}` };
  const runner = spawnRunner(['--data', server.dataDir], { env, launcher });
  const script = `node -p 6*7; env; cat /proc/$PPID/environ /proc/${runner.child.pid}/environ ${home}/token; grep -r . "$TRUNKLINE_CHECKOUT"
    ls ${server.dataDir}; cat ${server.dataDir}/planted; mkdir -p locked/in; chmod 0 locked; true`;
  const clone = await checked(`/nosy/${name.replaceAll(' ', '-')}`, script, { network: true });

  const log = await logOf((await commitAndPropose(clone, { new: 'new' }, 'wait')).id);

  expect(log).toMatch(/^42\n.*CI=true/s);
  expect(log).not.toContain('secret-of');
  expect(log).not.toMatch(/^planted$/m);
  expect(await runner.kill('SIGTERM')).toEqual([0, null]);
  expect(readdirSync(join(XDG_CACHE_HOME, 'trunkline/runners/1'))).toEqual(['runner.lock']);
});

test('a run sees what earlier runs cached only if their changes landed', async () => {
  const clone = await checked('/cached', 'ls "$TRUNKLINE_CACHE"; touch "$TRUNKLINE_CACHE/$(cat name)"; test ! -e bad');
  const second = { name: 'second', run: 'test ! -e other-bad' };
  await setPolicy(server, '/cached', { requiredChecks: [{ name: 'test', run: '. ./check.sh' }, second] });
  spawnRunner(['--cache', scratch('cache'), '--jobs', '1']);
  async function seenBy(files: Files) {
    await clone.git('fetch');
    await clone.git('reset', '--hard', 'origin/main');
    const { id } = await commitAndPropose(clone, files, 'wait');
    const run = (await runsOf(id)).find(({ check }) => check === 'test');
    return (await server.api('GET', `/runs/${run.id}/log`)).body;
  }

  expect(await seenBy({ name: 'first' })).toBe('');
  expect(await seenBy({ name: 'failed', bad: '' })).toBe('first\n');
  await seenBy({ name: 'passed-but-rejected', 'other-bad': '' });
  expect(await seenBy({ name: 'later' })).toBe('first\n');
  expect(await seenBy({ name: 'last' })).toBe('first\nlater\n');
});

test('a runner refuses to start where it cannot confine, or with a token that is not for runners', async () => {
  const bin = scratch('bin');
  writeFileSync(join(bin, 'bwrap'), '#!/bin/sh\necho "bwrap: No permissions to create new namespace" >&2; exit 1', {
    mode: 0o755,
  });
  const env = { PATH: `${bin}:${process.env.PATH}` };
  const refusing = [
    spawnRunner([], { env }),
    spawnRunner(['--wrap', 'no-such-program']),
    spawnRunner([], { env: { TRUNKLINE_TOKEN: server.secret('dev') } }),
  ];

  for (const runner of refusing) expect(await runner.exited).not.toEqual([0, null]);
  await until(() => refusing.every(({ output }) => output.endsWith('\n')));
  expect(refusing[0].output).toMatch(/cannot be confined.*No permissions.*--unconfined/s);
  expect(refusing[1].output).toMatch(/--wrap command does not work.*no-such-program/s);
  expect(refusing[2].output).toMatch(/lacks the runner role.*--role runner/s);
  await spawnRunner(['--unconfined'], { env }).ready();
});
