import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Clone } from '../support';
import { branchesOf, read, useWorktrees } from './support';

const { server, checkout, create, newDirectory } = useWorktrees({
  tokens: { agent: { kind: 'agent', roles: ['worktree', 'push'] }, keeper: { roles: ['worktree'] } },
});

const worktree = (args: string[], cwd = server.home, as = 'agent') => server.cli(['worktree', ...args], { cwd, as });

async function createBy(args: string[], as?: string) {
  const { code, stdout, stderr } = await worktree(['create', ...args], undefined, as);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return new Clone(stdout.trim());
}

test('an agent gets a worktree of a monorepo directory, commits, lands and archives', async () => {
  const seed = await server.seed('/api', { 'main.ts': 'one' });
  const tree = await createBy(['fix-login', '--path', '/api']);
  await tree.commit({ 'login.ts': 'fixed' });
  await seed.commitAndPush({ 'other.ts': 'meanwhile' });

  expect((await worktree(['list'])).stdout).toMatch(/fix-login +\/api +- +1 +1 +1 +clean/);
  expect(await worktree(['archive', 'fix-login'])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('UNSAVED_WORK'),
  });
  expect(await worktree(['land'], tree.dir)).toMatchObject({ code: 0, stdout: 'Landed fix-login at /api.\n' });
  expect(await worktree(['archive'], tree.dir)).toMatchObject({ code: 0, stdout: 'Archived fix-login.\n' });

  expect(await server.files('/api')).toEqual(['login.ts', 'main.ts', 'other.ts']);
  expect(existsSync(tree.dir)).toBe(false);
});

test.each(['plain', 'linked', 'separate'])('the same works for a %s checkout, where it can merge too', async (name) => {
  await server.seed(`/${name}`, { 'main.ts': 'one' });
  const main = new Clone(newDirectory());
  const flags = name === 'separate' ? [`--separate-git-dir=${join(newDirectory(), 'git')}`] : [];
  await main.git('clone', '--quiet', ...flags, server.gitUrl(`/${name}`), '.');
  const source = name === 'linked' ? new Clone(newDirectory()) : main;
  if (name === 'linked') await main.git('worktree', 'add', '--quiet', '-b', 'side', source.dir);
  const tree = await createBy([name, '--repo', source.dir]);
  const id = (await server.api('GET', `/worktrees?name=${name}&status=false`)).body.items[0].id;
  const post = (verb: string) => server.api('POST', `/worktrees/${id}/${verb}`, {}, { as: 'agent' });

  await tree.commit({ 'merged.ts': 'merged' });
  expect(await post('merge')).toMatchObject({ status: 200 });
  await tree.commit({ 'landed.ts': 'landed' });
  expect(await worktree(['land', name])).toMatchObject({ code: 0 });
  expect(await post('archive')).toMatchObject({ status: 200, body: { saved: null } });

  expect(read(source, 'merged.ts')).toBe('merged');
  expect(await server.files(`/${name}`)).toEqual(['landed.ts', 'main.ts', 'merged.ts']);
  expect(await branchesOf(main)).not.toContain(name);
});

test("land has the caller's rights, and says when policy blocks it", async () => {
  await server.seed('/guarded', { 'main.ts': 'one' });
  await server.api('PUT', '/policies?path=/guarded', { approvals: { min: 1 } });
  const tree = await create('/guarded', 'guarded');
  await tree.commit({ 'main.ts': 'two' });

  expect((await worktree(['land', tree.id], undefined, 'keeper')).code).not.toBe(0);
  expect((await server.api('GET', '/proposals?path=/guarded')).body.items).toEqual([]);
  const blocked = await worktree(['land', tree.id, '--json']);
  expect([blocked.code, JSON.parse(blocked.stdout).state]).toEqual([3, 'blocked']);
  expect((await tree.show()).status).toMatchObject({ unlanded: 1 });
});

test('hold, update, merge, status and release act on the worktree of the current directory', async () => {
  const repo = await checkout();
  const tree = await create(repo, 'here');
  await repo.commit({ 'b.txt': 'base' });
  await tree.commit({ 'src/a.txt': 'mine' });
  const here = (...args: string[]) => worktree(args, join(tree.dir, 'src'), 'admin');

  expect((await here('hold', '--holder', 'one')).stdout).toContain('one holds here until');
  expect(await here('update', '--holder', 'one')).toMatchObject({ code: 0 });
  expect(await here('merge', '--holder', 'one')).toMatchObject({ code: 0 });
  expect((await here('status')).stdout).toMatch(/held +by one until .*\nahead +0\nbehind +0\n/);
  expect((await here('release', '--holder', 'one')).stdout).toBe('Nobody holds here.\n');
  expect(await here('land')).toMatchObject({ code: 4, stderr: expect.stringContaining('NO_LANDING_PATH') });
});

test('with no root, monorepo worktrees go under the data directory and no checkout is allowed', async () => {
  const repo = await checkout();
  await server.seed('/bare', { 'main.ts': 'one' });
  server.options.settings = {};
  await server.restart();

  const tree = await create('/bare');
  expect(tree.dir.startsWith(join(realpathSync(server.dataDir), 'worktrees/'))).toBe(true);
  expect(await tree.post('archive')).toMatchObject({ status: 200 });
  await expect(create(repo)).rejects.toThrow('--worktree-root');
});
