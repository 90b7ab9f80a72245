import { join } from 'node:path';
import { commitByApi } from '../proposals/support';
import { Clone, until, useServer } from '../support';
import { OtherHost } from './host';
import { pushBranch, RELEASE, released } from './support';

const MAIN = 'refs/heads/main';
const host = new OtherHost();
const mirrors = [];
beforeAll(async () => {
  await host.up();
  for (const name of ['app', 'shared', 'locked', 'released']) {
    const secret = name === 'locked' ? '${env:WRONG}' : '${env:RIGHT}';
    mirrors.push({ name, path: `/${name}`, url: await host.create(name), secret });
  }
});
afterAll(() => host.down());
const server = useServer({
  settings: { mirrors, events: { longestRetrySeconds: 0.5 } },
  tokens: { dev: {} },
  env: { RIGHT: host.secret, WRONG: 'not-the-password' },
});

const mirror = async (name: string) =>
  (await server.api('GET', '/mirrors')).body.items.find((one) => one.name === name);
const untilAt = (name: string, ref: string, id?: string) => until(async () => (await host.refs(name))[ref] === id);
const untilFailing = (name: string) => until(() => mirror(name).then((one) => one.failures > 0 && one));

test('a mirror follows main, tags and moves, and catches up after its remote has been down', async () => {
  const clone = await server.seed('/app', { a: '1' });
  await server.api('POST', '/tags', { path: '/app', name: 'v1' });
  await untilAt('app', 'refs/tags/v1', await clone.head());

  await host.down();
  const tip = await clone.commitAndPush({ a: '2' });
  await server.api('DELETE', '/tags/v1?path=/app');
  const failing = await untilFailing('app');
  const { checks } = (await server.api('GET', '/diagnosis')).body;
  const metrics = await (
    await fetch(`${server.url}/metrics`, { headers: { Authorization: `Bearer ${server.secret()}` } })
  ).text();
  await host.up();

  expect(failing).toMatchObject({ behind: 2, lastError: expect.stringContaining('unable to access') });
  expect(failing.lagSeconds).toBeGreaterThan(0);
  expect(checks).toContainEqual(expect.objectContaining({ name: 'mirror app', ok: false }));
  expect(Number(/^trunkline_mirror_lag_seconds (.*)/m.exec(metrics)[1])).toBeGreaterThan(0);
  await until(async () => (await mirror('app')).behind === 0);
  expect(await host.refs('app')).toEqual({ [MAIN]: tip });
  expect((await server.cli(['mirror', 'list'])).stdout).toMatch(/app +\/app +ok +0 s/);

  await server.api('POST', '/moves', { from: '/app', to: '/application' });
  await untilAt('app', MAIN, await clone.commitAndPush({ a: '3' }));
  await commitByApi(server, '/', { 'app/unrelated': '1' });
  expect(await server.files('/app')).toEqual(['unrelated']);
  expect(await mirror('app')).toMatchObject({ path: '/application', behind: 0 });
  await untilAt('app', MAIN, await (await server.clone('/application')).commitAndPush({ a: '4' }));
});

test("a mirror leaves someone else's commits alone, and goes on with its other refs", async () => {
  const clone = await server.seed('/shared', { a: '1' });
  await untilAt('shared', MAIN, await clone.head());
  const stranger = await Clone.from(join(host.home, 'shared'));
  const theirs = await stranger.commitAndPush({ theirs: '1' });

  const ours = await clone.commitAndPush({ a: '2' });
  await server.api('POST', '/tags', { path: '/shared', name: 'v1' });
  await untilAt('shared', 'refs/tags/v1', ours);

  expect((await untilFailing('shared')).lastError).toContain(`${MAIN} has commits there`);
  expect((await host.refs('shared'))[MAIN]).toBe(theirs);
  await stranger.push('+HEAD~:refs/heads/main');
  await untilAt('shared', MAIN, ours);
});

test('a mirror gets protected branches and pushed tags, and no ordinary branch', async () => {
  const clone = await released(server, '/released');
  const [start, fix] = [await clone.head(), await clone.commit({ fix: '1' })];
  await pushBranch(clone, 'parked');
  await pushBranch(clone, RELEASE);
  await clone.push('HEAD:refs/tags/v1');

  await untilAt('released', 'refs/tags/v1', fix);

  expect(await host.refs('released')).toEqual({ [MAIN]: start, [`refs/heads/${RELEASE}`]: fix, 'refs/tags/v1': fix });
});

test('a wrong secret is named as the cause, and shown nowhere', async () => {
  await server.seed('/locked', { a: '1' });

  const failing = await untilFailing('locked');

  expect(failing.lastError).toBe('the remote refused the user or the secret');
  expect(JSON.stringify(failing) + server.main.output).not.toContain('not-the-password');
});
