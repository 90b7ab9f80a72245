import { Clone } from '../support';
import { read, refused, useWorktrees } from './support';

const { server, checkout, create } = useWorktrees();

test('status counts against the server as it is now, and update brings its commits in', async () => {
  const seed = await server.seed('/api', { 'a.txt': 'a' });
  const tree = await create('/api');
  const mine = await tree.commit({ 'mine.txt': 'mine' });
  await seed.commitAndPush({ 'theirs.txt': 'one' });
  const theirs = await seed.commitAndPush({ 'theirs.txt': 'two' });
  tree.write({ 'a.txt': 'dirty', 'new.txt': 'new' });

  expect((await tree.show()).status).toEqual({
    ...{ head: mine, checkedOut: 'task', unfinished: null },
    ...{ modified: 1, untracked: 1, ahead: 1, behind: 2, unlanded: 1 },
  });
  expect(await tree.post('update')).toMatchObject(refused(409, 'UNSAVED_WORK', 'a.txt'));
  await tree.git('restore', 'a.txt');
  expect(await tree.post('update')).toMatchObject({ status: 200, body: { merged: theirs } });
  expect(await tree.git('log', '-1', '--format=%P %s')).toBe(`${mine} ${theirs} Merge origin/main into task`);
  expect(await tree.post('merge')).toMatchObject(refused(409, 'BASE_NOT_LOCAL'));
});

test('commits that landed as a squash count as landed, and let the worktree be archived', async () => {
  await server.seed('/web', { 'a.txt': 'a' });
  const tree = await create('/web');
  for (const name of ['b', 'c']) await tree.commit({ [name]: name });
  await tree.git('push', server.gitUrl('/web'), 'HEAD:refs/heads/main');

  expect((await tree.show()).status).toMatchObject({ ahead: 2, unlanded: 0 });
  expect(await tree.post('archive')).toMatchObject({ status: 200, body: { saved: null } });
});

test('merge takes the commit that it fixed beforehand, whatever the branch does meanwhile', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  await repo.git('config', 'branch.main.mergeOptions', '--squash');
  await repo.commit({ 'b.txt': 'base' });
  const fixed = await tree.commit({ 'a.txt': 'fixed' });
  server.failpoints.arm('worktree.merge.resolved', 'hold');
  const merging = tree.post('merge');
  await server.failpoints.reached('worktree.merge.resolved');
  await tree.commit({ 'a.txt': 'later' });
  server.failpoints.release('worktree.merge.resolved');

  expect(await merging).toMatchObject({ status: 200, body: { merged: fixed } });
  expect([read(repo, 'a.txt'), await repo.head('HEAD^2')]).toEqual(['fixed', fixed]);
});

test.each(['update', 'merge'])(
  'a conflicted %s is left as it stands, and so is what has been resolved',
  async (verb) => {
    const repo = await checkout();
    const tree = await create(repo);
    await repo.commit({ 'a.txt': 'theirs\n' });
    await tree.commit({ 'a.txt': 'ours\n' });
    const place: Clone = verb === 'update' ? tree : repo;

    expect(await tree.post(verb)).toMatchObject(refused(409, 'MERGE_CONFLICT', 'a.txt'));
    expect(read(place, 'a.txt')).toMatch(/^<<<<<<< /);
    place.write({ 'a.txt': 'resolved\n' });
    expect(await tree.post(verb)).toMatchObject(refused(409, 'MERGE_IN_PROGRESS'));

    await place.git('commit', '--all', '--no-edit');
    expect(await place.git('show', 'HEAD:a.txt')).toBe('resolved');
    expect(await tree.post(verb)).toMatchObject({ status: 200 });
  },
);

test('a merge overwrites no ignored file', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  await tree.commit({ 'a.txt': 'ours' });
  repo.write({ 'run.log': 'theirs' });
  await repo.git('add', '--force', 'run.log');
  await repo.commit({});
  tree.write({ 'run.log': 'mine' });

  expect(await tree.post('update')).toMatchObject(refused(409, 'UNSAVED_WORK', 'run.log'));
  expect(read(tree, 'run.log')).toBe('mine');
});

test.each([
  ['a file', { 'new.txt': 'theirs' }, 'new.txt'],
  ['a file in a new directory', { 'new/a.txt': 'theirs' }, 'new/a.txt'],
  ['a file where a directory comes', { 'new/a.txt': 'theirs' }, 'new'],
  ['a file in a directory that becomes a file', { old: null, 'a.txt': 'theirs' }, 'old/mine.txt'],
  ['a file that this side deleted', { 'b.txt': 'theirs' }, 'b.txt'],
  ['a file where a renamed directory takes a new one', { 'from/new.txt': 'theirs' }, 'to/new.txt'],
])('a merge does not start over untracked work: %s', async (_, theirs, mine) => {
  const repo = await checkout();
  await repo.commit({ 'old/a.txt': 'old', 'from/a.txt': 'moved' });
  const tree = await create(repo);
  const head = await tree.commit({ 'b.txt': null, from: null, 'to/a.txt': 'moved' });
  repo.write(theirs);
  await repo.commit('old' in theirs ? { old: 'a file' } : {});
  tree.write({ [mine]: 'mine' });

  expect(await tree.post('update')).toMatchObject(refused(409, 'UNSAVED_WORK', mine.split('/')[0]));
  expect([read(tree, mine), await tree.head()]).toEqual(['mine', head]);
});

test('a base that is checked out nowhere only moves forward', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  await tree.commit({ 'a.txt': 'ours' });
  await repo.commit({ 'b.txt': 'theirs' });
  await repo.git('switch', '--create', 'elsewhere');

  expect(await tree.post('merge')).toMatchObject(refused(409, 'BASE_MOVED'));
  await tree.post('update');
  expect(await tree.post('merge')).toMatchObject({ status: 200 });
  expect([await repo.head('main'), read(repo, 'a.txt')]).toEqual([await tree.head(), 'a\n']);
});

test("merging into another worktree's branch respects its holder", async () => {
  const repo = await checkout();
  const parent = await create(repo, 'parent');
  const child = await create(repo, 'child', { base: 'parent' });
  await child.commit({ 'a.txt': 'child' });
  await parent.post('hold', { holder: 'busy' });

  expect(await child.post('merge')).toMatchObject(refused(409, 'WORKTREE_HELD', 'busy'));
  await parent.post('release', { holder: 'busy' });
  expect(await child.post('merge')).toMatchObject({ status: 200 });
  expect(read(parent, 'a.txt')).toBe('child');
});
