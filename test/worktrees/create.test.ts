import { existsSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Clone, until } from '../support';
import { branchesOf, read, refused, useWorktrees, worktreesOf } from './support';

const { server, root, checkout, create, tryCreate, newDirectory } = useWorktrees();
const tickets = async () => (await server.sql('SELECT FROM worktree_tickets')).length;

test('a worktree of a monorepo directory starts at its main as it is now, with an origin and no credential', async () => {
  const seed = await server.seed('/api', { 'main.ts': 'one' });
  const first = await create('/api', 'first');
  const newer = await seed.commitAndPush({ 'main.ts': 'two' });
  const second = await create('api/', 'second');
  const stacked = await create('/api', 'stacked', { base: 'first' });

  expect([read(first, 'main.ts'), read(second, 'main.ts'), read(stacked, 'main.ts')]).toEqual(['one', 'two', 'one']);
  expect(second.answer).toMatchObject({ branch: 'second', base: 'refs/remotes/origin/main', baseCommit: newer });
  expect(await second.git('status', '--short', '--branch')).toBe('## second...origin/main');
  expect(await second.git('remote', 'get-url', 'origin')).toBe(`${server.url}/api.git`);
  expect(await second.git('config', '--list')).not.toContain(server.secret());
  expect(await second.git('worktree', 'list', '--porcelain')).not.toMatch(/locked|\/proc\//);
  expect(await tryCreate({ path: '/nowhere', name: 'x' })).toMatchObject(refused(404, 'NOT_FOUND', '/nowhere'));
});

test('twenty creates at once all succeed in arrival order, and hold up no other family', async () => {
  const [busy, other] = [await checkout(), await checkout()];
  server.failpoints.arm('worktree.create.prepared', 'hold');
  const names = Array.from({ length: 20 }, (_, index) => `n${index}`);
  const answers = Promise.all(names.map((name) => tryCreate({ repo: busy.dir, name })));
  await server.failpoints.reached('worktree.create.prepared');
  await until(async () => (await tickets()) === 20);

  await create(other);
  expect(await branchesOf(busy)).toEqual(['main']);
  server.failpoints.release('worktree.create.prepared');

  expect((await answers).map(({ status }) => status)).toEqual(names.map(() => 201));
  const inOrderOf = (table: string) =>
    server.sql(`SELECT id FROM operations JOIN worktrees USING (id) WHERE repo = $1 ORDER BY ${table}.seq`, [busy.dir]);
  expect(await inOrderOf('worktrees')).toEqual(await inOrderOf('operations'));
  expect(await branchesOf(busy)).toEqual(['main', ...names].sort());
  expect(await worktreesOf(busy)).toHaveLength(21);
});

test('a waiting change can be cancelled, and one that is through the gate cannot', async () => {
  const repo = await checkout();
  server.failpoints.arm('worktree.create.prepared', 'hold');
  const running = tryCreate({ repo: repo.dir, name: 'running' });
  await server.failpoints.reached('worktree.create.prepared');
  const waiting = tryCreate({ repo: repo.dir, name: 'waiting' });
  await until(async () => (await tickets()) === 2);
  const [first, second] = await server.sql('SELECT operation_id AS id FROM worktree_tickets ORDER BY seq');

  expect(await server.api('POST', `/operations/${first.id}/cancel`, {})).toMatchObject({ status: 409 });
  expect(await server.api('POST', `/operations/${second.id}/cancel`, {})).toMatchObject({ status: 200 });
  server.failpoints.release('worktree.create.prepared');

  expect([(await running).status, (await waiting).status]).toEqual([201, 409]);
  expect(await branchesOf(repo)).toEqual(['main', 'running']);
});

test('receipts answer 201, 200, 409 and 410, across a restart', async () => {
  const repo = await checkout();
  const [kept, gone] = [
    { repo: repo.dir, name: 'kept' },
    { repo: repo.dir, name: 'gone' },
  ];
  const answers = await Promise.all([1, 2, 3, 4].map(() => tryCreate(kept, 'kept')));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 201]);
  expect(new Set(answers.map(({ body }) => body.directory)).size).toBe(1);
  await server.api('POST', `/worktrees/${(await tryCreate(gone, 'gone')).body.id}/archive`);

  await server.restart();

  expect(await tryCreate({ ...kept, repo: `${repo.dir}/` }, 'kept')).toMatchObject({
    status: 200,
    body: answers[0].body,
  });
  expect(await tryCreate({ ...kept, name: 'other' }, 'kept')).toMatchObject(refused(409, 'IDEMPOTENCY_KEY_REUSED'));
  expect(await tryCreate(kept, 'another key')).toMatchObject(refused(409, 'NAME_TAKEN'));
  expect(await tryCreate(gone, 'gone')).toMatchObject(refused(410, 'WORKTREE_ARCHIVED'));
  expect(await branchesOf(repo)).toEqual(['kept', 'main']);
  expect(await tryCreate(gone, 'a new key')).toMatchObject({ status: 201 });
  expect(await tryCreate(gone, 'gone')).toMatchObject({ status: 410 });
});

test('a managed root with no owner is adopted, and one whose repository was replaced is refused', async () => {
  const repo = await checkout();
  const old = await create(repo, 'old');
  const record = join(dirname(old.dir), '.owner');
  const owner = readFileSync(record, 'utf8');
  rmSync(record);

  expect(await tryCreate({ repo: repo.dir, name: 'new' }, 'adopt')).toMatchObject({ status: 201 });
  expect(await tryCreate({ repo: repo.dir, name: 'new' }, 'adopt')).toMatchObject({ status: 200 });
  expect(readFileSync(record, 'utf8')).toBe(owner);

  rmSync(join(repo.dir, '.git'), { recursive: true });
  await repo.git('init', '--quiet', '--initial-branch=main');
  await repo.commit({});
  expect(await tryCreate({ repo: repo.dir, name: 'newer' }, 'replaced')).toMatchObject(
    refused(409, 'REPOSITORY_REPLACED'),
  );
  expect(await old.post('archive', { force: true })).toMatchObject(refused(409, 'REPOSITORY_REPLACED'));
  expect([await branchesOf(repo), read(old, 'a.txt')]).toEqual([['main'], 'a\n']);
});

test('a name that a branch or a directory has is refused, and so is a base that is not there', async () => {
  const repo = await checkout();
  await repo.git('branch', 'topic/one');
  const managed = new Clone(dirname((await create(repo)).dir));
  managed.write({ 'notes/mine.txt': 'mine' });

  for (const name of ['main', 'topic', 'notes', 'task']) {
    expect(await tryCreate({ repo: repo.dir, name })).toMatchObject(refused(409, 'NAME_TAKEN', name));
  }
  expect(await tryCreate({ repo: repo.dir, name: 'x', base: 'a.txt' })).toMatchObject(refused(409, 'BASE_NOT_FOUND'));
  expect(await branchesOf(repo)).toEqual(['main', 'task', 'topic/one']);
});

test("a remote's branch is fetched first, and a remote that cannot be fetched is only a note", async () => {
  const upstream = await checkout();
  const repo = new Clone(newDirectory());
  await repo.git('clone', '--quiet', upstream.dir, '.');
  const newer = await upstream.commit({ 'a.txt': 'newer' });

  expect((await create(repo, 'fresh', { base: 'origin/main' })).answer).toMatchObject({ baseCommit: newer, notes: [] });

  await repo.git('remote', 'set-url', 'origin', server.gitUrl('/api', { secret: 'wrong-secret' }));
  const { answer } = await create(repo, 'stale', { base: 'origin/main' });
  expect(answer).toMatchObject({ baseCommit: newer, notes: [expect.stringContaining('was not fetched')] });
  expect(JSON.stringify(answer)).not.toContain('wrong-secret');
});

test('with several hosts a request names one, and only that host needs the files', async () => {
  const [repo, farRoot] = [await checkout(), newDirectory()];
  const local = (await create(repo, 'near')).answer.host;
  server.options.env = { TRUNKLINE_WORKTREES_HOST: 'far' };
  await server.spawn('worker', '--worktree-root', farRoot).ready();

  expect(await tryCreate({ path: '/api', name: 'x' })).toMatchObject(refused(400, 'HOST_REQUIRED'));
  expect(await tryCreate({ path: '/api', name: 'x', host: 'nobody' })).toMatchObject(refused(503, 'HOST_AWAY'));
  expect(await tryCreate({ repo: repo.dir, name: 'x', host: 'far' })).toMatchObject(refused(403, 'OUTSIDE_ROOTS'));
  const [far, near] = [await create('/api', 'x', { host: 'far' }), await create('/api', 'x', { host: local })];
  expect([far, near].map(({ dir }) => dirname(dirname(dir)))).toEqual([farRoot, root]);
  expect(await far.show()).toMatchObject({ host: 'far', status: { ahead: 0 } });
  expect(await far.post('archive')).toMatchObject({ status: 200 });
  expect([existsSync(far.dir), existsSync(near.dir)]).toEqual([false, true]);
});
