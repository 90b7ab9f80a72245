import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Clone } from '../support';
import { refused, useWorktrees } from './support';

const { checkout, create } = useWorktrees();
const submodule = (clone: Clone, ...args: string[]) =>
  clone.git('-c', 'protocol.file.allow=always', 'submodule', '--quiet', ...args);

let repo: Clone;
let count = 0;

beforeAll(async () => {
  const [inner, library] = [await checkout(), await checkout()];
  await submodule(library, 'add', inner.dir, 'inner');
  await library.commit({});
  // A release that is on no branch, as many projects have.
  await library.git('tag', 'v1', await library.git('commit-tree', '-p', 'HEAD', '-m', 'Release', 'HEAD^{tree}'));
  repo = await checkout();
  await submodule(repo, 'add', library.dir, 'vendor/lib');
  await repo.commit({});
});

async function withSubmodules() {
  const tree = await create(repo, `task-${++count}`);
  await submodule(tree, 'update', '--init', '--recursive');
  return { tree, library: new Clone(join(tree.dir, 'vendor/lib')) };
}

test('a worktree whose submodules are clean, or deinitialised, is archived', async () => {
  const [clean, emptied] = [(await withSubmodules()).tree, (await withSubmodules()).tree];
  await submodule(emptied, 'deinit', '--all');
  for (const tree of [clean, emptied]) {
    expect(await tree.post('archive')).toMatchObject({ status: 200 });
    expect(existsSync(tree.dir)).toBe(false);
  }
});

test('a submodule at another commit of its remote is a change of the worktree, which --force saves', async () => {
  const { tree, library } = await withSubmodules();
  await library.git('checkout', '--quiet', 'v1');
  const release = await library.head();

  expect(await tree.post('archive')).toMatchObject(refused(409, 'UNSAVED_WORK', 'vendor/lib'));
  expect(await tree.post('archive', { force: true })).toMatchObject({ status: 200 });
  const [saved] = await repo.lines('for-each-ref', '--format=%(refname)', `refs/trunkline/archive/${tree.id}*`);
  expect(await repo.head(`${saved}:vendor/lib`)).toBe(release);
});

test("a submodule's own files are never lost", async () => {
  const { tree, library } = await withSubmodules();
  const expectKept = async () =>
    expect(await tree.post('archive', { force: true })).toMatchObject(refused(409, 'NESTED_REPOSITORY', 'vendor/lib'));

  for (const name of ['new.txt', 'inner/new.txt']) {
    library.write({ [name]: 'work' });
    await expectKept();
    library.write({ [name]: null });
  }
  await library.git('update-index', '--assume-unchanged', 'a.txt');
  library.write({ 'a.txt': 'hidden' });
  await expectKept();
  library.write({ 'a.txt': 'a\n', 'build.log': 'ignored' });
  await expectKept();

  expect(await tree.post('archive', { discardIgnored: true })).toMatchObject({ status: 200 });
});

test("a submodule's own commits are never lost, even after it is deinitialised", async () => {
  const { tree, library } = await withSubmodules();
  const expectKept = async () =>
    expect(await tree.post('archive', { force: true })).toMatchObject(refused(409, 'NESTED_REPOSITORY', 'vendor/lib'));
  const start = await library.head();

  library.write({ 'a.txt': 'stashed' });
  await library.git('stash');
  await expectKept();
  await library.git('stash', 'drop');
  await library.commit({ 'a.txt': 'on a detached HEAD' });
  await expectKept();
  await library.git('tag', 'mine');
  await library.git('checkout', '--quiet', start);
  await submodule(tree, 'deinit', '--all');
  await expectKept();
});
