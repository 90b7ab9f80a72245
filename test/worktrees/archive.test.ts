import { chmodSync, existsSync, readdirSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Clone, run, until } from '../support';
import { branchesOf, read, refused, useWorktrees, worktreesOf } from './support';

const { server, checkout, create } = useWorktrees();

/** All that a user could see of a checkout. */
async function stateOf(clone: Clone) {
  const names = readdirSync(clone.dir, { recursive: true }).map(String).sort();
  const files = names.filter((name) => name !== '.git' && statSync(join(clone.dir, name)).isFile());
  return {
    head: await clone.git('log', '--format=%H %D', '--decorate-refs=HEAD', '--decorate-refs=refs/heads/'),
    merging: (await clone.tryGit('rev-parse', '--verify', '--quiet', 'MERGE_HEAD')).stdout,
    files: files.map((name) => [name, statSync(join(clone.dir, name)).mode & 0o100, read(clone, name)]),
  };
}

async function conflict(tree: Clone, repo: Clone) {
  await repo.commit({ 'a.txt': 'theirs\n', 'b.txt': 'theirs\n' });
  await tree.commit({ 'a.txt': 'ours\n' });
  await tree.tryGit('merge', 'main');
}

const marked = (flag: string) => async (tree: Clone) => {
  await tree.git('update-index', flag, 'a.txt');
  tree.write({ 'a.txt': 'hidden' });
};

const UNSAVED: [string, string, string, (tree: Clone, repo: Clone) => unknown][] = [
  ['a modified file', 'UNSAVED_WORK', 'modified files (a.txt)', (tree) => tree.write({ 'a.txt': 'changed\r\n' })],
  ['a change under assume-unchanged', 'UNSAVED_WORK', 'modified files (a.txt)', marked('--assume-unchanged')],
  ['a change under skip-worktree', 'UNSAVED_WORK', 'modified files (a.txt)', marked('--skip-worktree')],
  [
    'an untracked file, under status.showUntrackedFiles=no',
    'UNSAVED_WORK',
    'untracked files (new/)',
    async (tree) => {
      await tree.git('config', 'status.showUntrackedFiles', 'no');
      tree.write({ 'new/file.txt': 'new' });
    },
  ],
  ['an ignored file', 'IGNORED_FILES', 'run.log', (tree) => tree.write({ 'run.log': 'output' })],
  ['a commit', 'UNSAVED_WORK', 'commits that exist nowhere else', (tree) => tree.commit({ 'a.txt': 'committed' })],
  [
    'a commit on a detached HEAD',
    'UNSAVED_WORK',
    'commits that exist nowhere else',
    async (tree) => {
      await tree.git('switch', '--detach');
      await tree.commit({ 'a.txt': 'detached' });
    },
  ],
  ['a merge in progress', 'MERGE_IN_PROGRESS', 'merge', conflict],
];

test.each(UNSAVED)(
  '%s is refused; force archives it, and its command brings it back',
  async (_, code, detail, work) => {
    const repo = await checkout();
    const tree = await create(repo);
    await work(tree, repo);
    const before = await stateOf(tree);

    expect(await tree.post('archive')).toMatchObject(refused(409, code, detail));
    expect(await stateOf(tree)).toEqual(before);

    const { body } = await tree.post('archive', { force: true });
    expect([existsSync(tree.dir), await branchesOf(repo)]).toEqual([false, ['main']]);
    await repo.git('gc', '--quiet', '--prune=now');
    expect(await run('sh', ['-c', body.saved.restore])).toMatchObject({ code: 0 });
    expect(await stateOf(tree)).toEqual(before);
  },
);

test('force keeps what was staged apart from what was not, with modes, links and names that are not UTF-8', async () => {
  const tree = await create(await checkout());
  tree.write({ 'a.txt': 'staged', 'tool.sh': 'true' });
  await tree.git('add', 'a.txt');
  tree.write({ 'a.txt': 'changed again', 'b.txt': null });
  chmodSync(join(tree.dir, 'tool.sh'), 0o755);
  symlinkSync('a.txt', join(tree.dir, 'link'));
  writeFileSync(Buffer.from(`${tree.dir}/caf\xe9`, 'latin1'), 'latin');
  const look = async () => [
    await tree.git('status', '--short'),
    await tree.git('diff', '--cached'),
    await tree.git('diff'),
  ];
  const before = await look();

  const { stdout } = await server.cli(['worktree', 'archive', '--force'], { cwd: tree.dir });
  expect(await run('sh', ['-c', stdout.trim().split('\n').at(-1)])).toMatchObject({ code: 0 });

  expect(await look()).toEqual(before);
  expect(statSync(join(tree.dir, 'tool.sh')).mode & 0o100).toBe(0o100);
});

test('ignored files go only when asked, and nothing of the worktree is left', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  tree.write({ 'run.log': 'output' });

  expect(await tree.post('archive', { discardIgnored: true })).toMatchObject({
    status: 200,
    body: { state: 'archived', saved: null, notes: [] },
  });
  expect([await worktreesOf(repo), await branchesOf(repo)]).toEqual([[repo.dir], ['main']]);
  expect(readdirSync(dirname(tree.dir)).sort()).toEqual(['.gitignore', '.owner']);

  const successor = await create(repo);
  expect(await tree.post('archive')).toMatchObject({ status: 200 });
  expect(await tree.post('update')).toMatchObject(refused(410, 'WORKTREE_ARCHIVED'));
  expect(await successor.show()).toMatchObject({ state: 'active', directory: tree.dir, status: { modified: 0 } });
});

test('even force refuses a holder, a lock and a repository inside the worktree', async () => {
  const tree = await create(await checkout());
  const force = () => tree.post('archive', { force: true });

  await tree.post('hold', { holder: 'agent-1' });
  expect(await force()).toMatchObject(refused(409, 'WORKTREE_HELD', 'agent-1'));
  await tree.post('release', { holder: 'agent-1' });
  await tree.git('worktree', 'lock', '--reason=mine', '.');
  expect(await force()).toMatchObject(refused(409, 'WORKTREE_LOCKED', 'mine'));
  await tree.git('worktree', 'unlock', '.');
  await tree.git('init', '--quiet', 'vendor/lib');
  expect(await force()).toMatchObject(refused(409, 'NESTED_REPOSITORY', 'vendor/lib/'));
  expect(await tree.show()).toMatchObject({ state: 'active' });
});

test('a lease has one holder at a time, can be renewed, and runs out', async () => {
  const tree = await create(await checkout());
  expect(await tree.post('hold', { holder: 'one' })).toMatchObject({ status: 200, body: { holder: 'one' } });
  for (const verb of ['hold', 'release', 'update']) {
    expect(await tree.post(verb, { holder: 'two' })).toMatchObject(refused(409, 'WORKTREE_HELD', 'one'));
  }
  expect(await tree.post('update', { holder: 'one' })).toMatchObject({ status: 200 });
  expect(await tree.post('hold', { holder: 'one', ttlSeconds: 1 })).toMatchObject({ status: 200 });
  await until(async () => (await tree.post('hold', { holder: 'two' })).status === 200);
});

test('a retiring worktree takes no holder, and a file written at the last moment stops the archive', async () => {
  const tree = await create(await checkout());
  server.failpoints.arm('worktree.archive.tombstoned', 'hold');
  const archiving = tree.post('archive', { force: true });
  await server.failpoints.reached('worktree.archive.tombstoned');

  expect(await tree.post('hold')).toMatchObject(refused(409, 'WORKTREE_RETIRING'));
  tree.write({ 'late.txt': 'late' });
  server.failpoints.release('worktree.archive.tombstoned');

  expect(await archiving).toMatchObject(refused(409, 'WORKTREE_CHANGED'));
  expect(read(tree, 'late.txt')).toBe('late');
  expect(await tree.post('hold')).toMatchObject({ status: 200 });
});

test('a worktree that was deleted by hand is retired once its commits are safe, and one that was moved is not', async () => {
  const repo = await checkout();
  const [deleted, moved] = [await create(repo, 'deleted'), await create(repo, 'moved')];
  await deleted.commit({ 'a.txt': 'work' });
  rmSync(deleted.dir, { recursive: true });
  await repo.git('worktree', 'move', moved.dir, `${moved.dir}-away`);

  expect(await deleted.show()).toMatchObject({ status: null, problem: expect.stringContaining('removed by hand') });
  expect(await deleted.post('archive')).toMatchObject(refused(409, 'UNSAVED_WORK'));
  await repo.git('merge', '--quiet', 'deleted');
  expect(await deleted.post('archive')).toMatchObject({ status: 200 });
  expect(await moved.post('archive')).toMatchObject(refused(409, 'DIRECTORY_REPLACED'));
  expect(await worktreesOf(repo)).toEqual([repo.dir, `${moved.dir}-away`]);
});

test('when the repository has gone, the row is retired only once the directory has gone too', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  rmSync(repo.dir, { recursive: true });

  expect(await tree.post('archive')).toMatchObject(refused(409, 'REPOSITORY_MISSING'));
  renameSync(tree.dir, `${tree.dir}-kept`);
  expect(await tree.post('archive')).toMatchObject({ status: 200, body: { state: 'archived' } });
});
