import { join } from 'node:path';
import { OtherHost } from '../branches/host';
import { filesOn, proposeTo, pushBranch, refsAt, RELEASE, released } from '../branches/support';
import { proposalOf, review, untilState } from '../proposals/support';
import { Clone, expectWhole, until, useServer } from '../support';
import { followAdvice, MAKERS, placesHolding, purge } from './support';

const MAIN = 'refs/heads/main';
const host = new OtherHost();
const mirrors = [];
beforeAll(async () => {
  await host.up();
  for (const name of ['ours', 'shared']) {
    mirrors.push({ name, path: '/mirrored', url: await host.create(name), secret: '${env:MIRROR}' });
  }
});
afterAll(() => host.down());
const server = useServer({
  settings: { mirrors, events: { longestRetrySeconds: 0.5 } },
  tokens: { dev: {}, lead: { roles: ['review'] } },
  env: { MIRROR: host.secret },
});

test('denySecrets guards a branch, a proposal to a protected one, and a pushed tag', async () => {
  const text = MAKERS.slack();
  const clone = await released(server, '/guarded', { denySecrets: true });
  await clone.git('tag', '--message', text, 'v1');
  expect((await clone.tryPush('v1')).refusal).toBe('SECRET_FOUND');
  await clone.commit({ token: text });

  expect((await pushBranch(clone, 'dev/mine')).refusal).toBe('SECRET_FOUND');
  expect((await proposeTo(clone, RELEASE)).refusal).toBe('SECRET_FOUND');
  expect(await placesHolding(server, text)).toEqual([]);
});

test('a purge rewrites branches and the proposals to them, and their old clones go on', async () => {
  const text = MAKERS.github();
  const clone = await released(server, '/app', { approvals: { min: 1 } }, { '.env': text });
  await clone.commit({ fix: 'fix' });
  const { id } = await proposeTo(clone, RELEASE);
  await clone.git('switch', '--create', 'dev/mine', 'origin/main');
  await clone.commit({ pushed: `again ${text}` });
  expect(await pushBranch(clone, 'dev/mine')).toMatchObject({ ok: true });
  await clone.commit({ unpushed: 'mine' });
  const before = await refsAt(clone);

  await purge(server, { text });

  const after = await refsAt(clone);
  expect(Object.keys(before).filter((name) => after[name] && after[name] !== before[name])).toEqual([
    'main',
    'dev/mine',
    RELEASE,
  ]);
  await followAdvice(clone, await pushBranch(clone, 'dev/mine', '--force'));
  expect(await filesOn(clone, 'dev/mine')).toEqual(['.env', 'pushed', 'unpushed']);
  await review(server, await proposalOf(server, id), 'lead');
  await untilState(server, id, 'integrated');
  expect(await filesOn(clone, RELEASE)).toEqual(['.env', 'fix']);
  expect(await placesHolding(server, text)).toEqual([]);
  await expectWhole(server);
});

test('a name or a path that holds the id of a purged commit stays as it is', async () => {
  const text = MAKERS.github();
  const clone = await released(server, '/named', {}, { '.env': text });
  const id = await clone.head();
  await clone.git('push', 'origin', `HEAD:refs/heads/backup/${id}`, `HEAD:refs/tags/v1.0+${id}`);
  await server.seed(`/builds/${id}`, { log: 'log' });
  const names = Object.keys(await refsAt(clone));

  await purge(server, { text });

  const tip = await server.tip('/named');
  expect(await refsAt(clone)).toEqual(Object.fromEntries(names.map((name) => [name, tip])));
  expect((await server.api('GET', '/views?path=/builds')).body.items).toMatchObject([{ path: `/builds/${id}` }]);
  await expectWhole(server);
});

test('a protected branch that is cut during a purge does not begin at a purged root', async () => {
  const text = MAKERS.github();
  await server.seed('/elsewhere', { '.env': text });
  await released(server, '/cut');
  const clone = await server.clone('/cut');
  const cut = () => pushBranch(clone, 'release/2.0');
  server.failpoints.arm('admit.before', 'hold');
  const cutting = cut();
  await server.failpoints.reached('admit.before');

  await purge(server, { text });
  server.failpoints.release('admit.before');

  expect((await cutting).refusal).toBe('HISTORY_PURGED');
  expect(await cut()).toMatchObject({ ok: true });
  await expectWhole(server);
});

test('imported history and a moved directory are purged, and their logs and redirects go on', async () => {
  const text = MAKERS.github();
  const source = await Clone.init(server.gitUrl('/unused'));
  await source.commit({ '.env': text }, 'Begin');
  await source.commit({ code: 'code' }, 'Go on');
  await source.git('tag', 'v1');
  expect(await server.cli(['import', source.dir, '--at', '/came/in'])).toMatchObject({ code: 0 });
  expect((await server.api('POST', '/moves', { from: '/came/in', to: '/went/on', yes: true })).status).toBe(200);

  await purge(server, { text });

  const { items } = (await server.api('GET', '/log?path=/went/on/.env')).body;
  expect(items.at(-1).subject).toBe('Begin');
  const clone = await server.clone('/came/in');
  expect(await clone.git('show', 'v1:.env')).toBe('***REMOVED***');
  await clone.commitAndPush({ more: 'more' });
  expect(await placesHolding(server, text)).toEqual([]);
  await expectWhole(server);
});

test('a mirror is forced to the new history, unless someone else has moved it', async () => {
  const text = MAKERS.github();
  const clone = await server.seed('/mirrored', { '.env': text });
  await server.api('POST', '/tags', { path: '/mirrored', name: 'v1' });
  for (const name of ['ours', 'shared']) await until(async () => (await host.refs(name))['refs/tags/v1']);
  const stranger = await Clone.from(join(host.home, 'shared'));
  const theirs = await stranger.commitAndPush({ theirs: 'theirs' });

  await purge(server, { text });

  const tip = await server.tip('/mirrored');
  expect(tip).not.toBe(await clone.head());
  await until(async () => Object.values(await host.refs('ours')).join() === `${tip},${tip}`);
  await until(async () => (await server.api('GET', '/mirrors')).body.items.some(({ failures }) => failures > 0));
  expect((await host.refs('shared'))[MAIN]).toBe(theirs);
});
