import { generateKeyPairSync } from 'node:crypto';
import { proposalOf, propose, review, setPolicy } from '../proposals/support';
import { Store } from '../storage/support';
import { until, useServer } from '../support';
import { BRANCHES_ON, pushBranch, refsAt } from './support';

const server = useServer({
  settings: { limits: { branches: 4 } },
  tokens: { dev: {}, other: { roles: ['push', 'review'] }, narrow: { paths: ['/on/scoped/docs'] } },
});
beforeAll(() => setPolicy(server, '/on', BRANCHES_ON));

const eventsAt = (path: string, count: number) =>
  until(async () => {
    const query = "SELECT type, data FROM events WHERE data->>'path' = $1 AND type ~ '^(branch|tag)' ORDER BY number";
    const events = await server.sql(query, [path]);
    return events.length >= count && events;
  });

test('with no policy that turns them on, branches and tags are refused, and the hint says how', async () => {
  const clone = await server.seed('/off', { a: '1' });

  const [branch, tag] = [await pushBranch(clone, 'idea'), await clone.tryPush('HEAD:refs/tags/v1')];

  expect([branch.refusal, tag.refusal]).toEqual(['BRANCH_REFUSED', 'TAG_REFUSED']);
  for (const { stderr } of [branch, tag]) expect(stderr).toContain('branches: {}');
});

test('its owner pushes, forces and deletes a branch, others only add to it, and nothing lands', async () => {
  const [mine, theirs] = [await server.seed('/on/app', { a: '1' }, 'dev'), await server.clone('/on/app', 'other')];
  const root = await server.tip('/');
  const first = await mine.commit({ a: '2' });

  expect((await pushBranch(mine, 'idea')).stderr).toMatch(
    new RegExp(`Nothing has landed[^]*${first.slice(0, 12)}:refs/for/main`),
  );
  await theirs.git('pull', '--quiet', 'origin', 'idea');
  const second = await theirs.commit({ a: '3' });
  expect(await pushBranch(theirs, 'idea')).toMatchObject({ ok: true });
  expect((await server.api('GET', '/blob?path=/on/app/a&rev=idea')).body).toBe('3');
  expect((await theirs.tryPush(`+${first}:refs/heads/idea`)).refusal).toBe('NOT_OWNER');
  expect((await theirs.tryPush(':refs/heads/idea')).refusal).toBe('NOT_OWNER');
  expect((await server.api('DELETE', '/branches/idea?path=/on/app', undefined, { as: 'other' })).status).toBe(403);
  expect((await server.cli(['branch', 'list', '--path', '/on/app'])).stdout).toMatch(/idea +ordinary +dev/);
  await mine.push('+HEAD:refs/heads/idea');
  await mine.push(':refs/heads/idea');

  expect(Object.keys(await refsAt(mine))).toEqual(['main']);
  expect(await server.tip('/')).toBe(root);
  expect(await eventsAt('/on/app', 4)).toMatchObject([
    { type: 'branch.created', data: { name: 'idea', oldId: null, newId: first } },
    { type: 'branch.updated', data: { newId: second, forced: false, requester: 'other' } },
    { type: 'branch.updated', data: { newId: first, forced: true } },
    { type: 'branch.deleted', data: { oldId: first, newId: null } },
  ]);
  expect(await pushBranch(mine, 'idea')).toMatchObject({ ok: true });
  expect(Object.keys(await refsAt(mine))).toEqual(['main', 'idea']);
});

test('names that mislead are refused, the number is limited, and a push takes all its refs or none', async () => {
  const clone = await server.seed('/on/names', { a: '1' }, 'dev');
  const refusalOf = async (...names: string[]) => {
    const { stderr } = await clone.tryGit('push', 'origin', ...names.map((name) => `HEAD:refs/heads/${name}`));
    return /\(([A-Z_]{4,})\)/.exec(stderr)?.[1];
  };

  for (const name of ['master', 'main/x', 'origin/main', 'refs/tags/v1', 'for/main'])
    expect(await refusalOf('fine', name)).toBe('BRANCH_REFUSED');
  expect(await refusalOf('a', 'a/b')).toBe('REF_CONFLICT');
  expect(await refusalOf('a', 'b', 'c', 'd', 'e')).toBe('TOO_MANY_BRANCHES');
  expect(await refusalOf('a', 'b', 'c', 'größe')).toBeUndefined();
  expect(await refusalOf('e')).toBe('TOO_MANY_BRANCHES');
  expect((await server.cli(['branch', 'delete', 'größe', '--path', '/on/names'])).code).toBe(0);
  expect(Object.keys(await refsAt(clone))).toEqual(['main', 'a', 'b', 'c']);
});

test("a branch changes nothing outside its pusher's paths, even in a commit that a later one undoes", async () => {
  const wide = await server.seed('/on/scoped', { 'docs/a': '1', code: '1' });
  const clone = await server.clone('/on/scoped', 'narrow');
  await clone.commit({ code: '2' });
  expect((await pushBranch(clone, 'words')).refusal).toBe('OUT_OF_SCOPE');
  await clone.commit({ code: '1', 'docs/a': '2' });
  expect((await pushBranch(clone, 'words')).refusal).toBe('OUT_OF_SCOPE');

  await clone.git('reset', '--quiet', '--hard', 'origin/main');
  await clone.commit({ 'docs/a': '2' });
  expect(await pushBranch(clone, 'words')).toMatchObject({ ok: true });
  await wide.commitAndPush({ code: '3' });
  await clone.git('fetch', '--quiet');
  await clone.git('merge', '--quiet', '--strategy=ours', '--no-edit', 'origin/main');
  expect((await pushBranch(clone, 'words')).refusal).toBe('OUT_OF_SCOPE');
  await clone.git('reset', '--quiet', '--hard', 'HEAD~');
  await clone.git('merge', '--quiet', '--no-edit', 'origin/main');
  expect(await pushBranch(clone, 'words')).toMatchObject({ ok: true });
  expect((await clone.tryPush('origin/main:refs/tags/v1')).refusal).toBe('OUT_OF_SCOPE');
});

test('whoever parked a commit on a branch is its author when another proposes it', async () => {
  const [dev, other] = [await server.seed('/on/judged', { a: '1' }, 'dev'), await server.clone('/on/judged', 'other')];
  await setPolicy(server, '/on/judged', { approvals: { min: 1 } });
  await other.commit({ a: '2' });
  await pushBranch(other, 'work');
  await dev.git('pull', '--quiet', 'origin', 'work');

  const proposed = await propose(dev);
  await review(server, proposed, 'other');

  expect(await proposalOf(server, proposed.id)).toMatchObject({ state: 'blocked', authors: ['dev', 'other'] });
});

test('a pushed tag names a landed commit, never moves, and is hidden by no branch', async () => {
  const clone = await server.seed('/on/tagged', { 'in/a': '1' }, 'dev');
  const landed = await clone.head();
  await clone.git('tag', '--message', 'First', 'v1');
  await clone.push('v1');
  const inner = await server.clone('/on/tagged/in', 'dev');
  await inner.commit({ a: 'unreviewed' });
  expect(await pushBranch(inner, 'v1')).toMatchObject({ ok: true });
  await clone.commit({ 'in/a': '2' });
  await pushBranch(clone, 'idea');

  expect((await clone.tryPush('HEAD:refs/tags/v2')).refusal).toBe('COMMIT_NOT_LANDED');
  expect((await clone.tryPush('HEAD^{tree}:refs/tags/v2')).refusal).toBe('COMMIT_NOT_LANDED');
  expect((await clone.tryPush('+HEAD~:refs/tags/v1')).refusal).toBe('TAG_EXISTS');
  for (const name of ['main', 'release/2'])
    expect((await clone.tryPush(`HEAD~:refs/tags/${name}`)).refusal).toBe('INVALID_TAG_NAME');
  const asked = await server.api('POST', '/tags', { path: '/on/tagged', name: 'v2', commit: await clone.head() });
  expect(asked.body.code).toBe('COMMIT_NOT_LANDED');
  expect((await server.api('GET', '/blob?path=/on/tagged/in/a&rev=v1')).body).toBe('1');
  expect((await server.api('GET', '/tags?path=/on/tagged')).body.items).toMatchObject([
    { name: 'v1', commit: landed, message: 'First' },
  ]);
  await clone.push(':refs/tags/v1');
  expect((await eventsAt('/on/tagged', 3)).filter(({ data }) => data.name === 'v1')).toMatchObject([
    { type: 'tag.created', data: { commit: landed } },
    { type: 'tag.deleted', data: { commit: landed } },
  ]);
});

test('a branch is no way round denySecrets, even for a key as short as Ed25519', async () => {
  const clone = await server.seed('/on/screened', { a: '1' }, 'dev');
  await setPolicy(server, '/on/screened', { denySecrets: true });
  const { privateKey } = generateKeyPairSync('ed25519');
  await clone.commit({ 'key.pem': privateKey.export({ type: 'pkcs8', format: 'pem' }) });

  expect((await pushBranch(clone, 'idea')).refusal).toBe('SECRET_FOUND');
});

test("GC keeps a branch's commits, and takes them once it is deleted", async () => {
  const [store, clone] = [new Store(server), await server.seed('/on/kept', { a: '1' }, 'dev')];
  const commit = await clone.commit({ a: 'parked' });
  await pushBranch(clone, 'idea');

  await store.gc();
  expect(await store.hasWhole(commit)).toBe(true);
  await clone.push(':refs/heads/idea');
  await store.gc();

  expect(await store.has(commit)).toBe(false);
  expect((await server.api('POST', '/verify')).body.problems).toEqual([]);
});
