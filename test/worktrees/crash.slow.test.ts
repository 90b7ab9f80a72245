import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Clone, failpointsIn, QUICK_RECOVERY, run, until, type TrunklineProcess } from '../support';
import { branchesOf, commandOf, descendantsOf, read, refused, useWorktrees, worktreesOf } from './support';

const { server, checkout, create, tryCreate } = useWorktrees({ role: 'gateway', temporal: QUICK_RECOVERY });
let worker: TrunklineProcess;
const startWorker = async () => void (worker = await server.spawn('worker').ready());
beforeAll(startWorker);

const failpointsOf = (change: string) => failpointsIn('monorepo/worktrees/gate.ts', `monorepo/worktrees/${change}.ts`);

/** Starts a change and stops it at a failpoint. Each is in its own family, so one SIGKILL catches many where they stand. */
async function stopAt<T>(failpoint: string, request: () => Promise<T>) {
  // Not `arm`, which would let go of a change that this failpoint holds already.
  const [draft, armed] = ['draft', failpoint].map((name) => join(server.failpoints.dir, name));
  writeFileSync(draft, 'hold');
  renameSync(draft, armed);
  const answer = request();
  await until(() => !existsSync(armed));
  return { answer };
}

async function createStoppedAt(failpoint: string) {
  const repo = await checkout();
  const again = () => tryCreate({ repo: repo.dir, name: 'task' }, repo.dir);
  const { answer } = await stopAt(failpoint, again);
  const [row] = await server.sql('SELECT directory FROM worktrees WHERE repo = $1', [repo.dir]);
  return { repo, again, answer, tree: new Clone(row?.directory) };
}

async function killAndRestart(meanwhile: () => unknown = () => undefined) {
  await worker.kill();
  await meanwhile();
  await startWorker();
}

test('killed at every failpoint of create, recovery ends with one whole worktree', async () => {
  const stopped = [];
  for (const failpoint of failpointsOf('create')) stopped.push({ failpoint, ...(await createStoppedAt(failpoint)) });
  await killAndRestart();

  expect(stopped).toHaveLength(10);
  for (const { failpoint, repo, answer, again } of stopped) {
    const { status, body } = await answer;
    expect([failpoint, status, (await again()).status]).toEqual([failpoint, 201, 200]);
    expect([await worktreesOf(repo), await branchesOf(repo)]).toEqual([
      [repo.dir, body.directory],
      ['main', 'task'],
    ]);
    expect(await repo.git('worktree', 'list', '--porcelain')).not.toContain('locked');
    expect(await new Clone(body.directory).git('status', '--short', '--branch')).toBe('## task');
  }
});

test('killed at every failpoint of archive, recovery finishes it, and the saved work comes back', async () => {
  const stopped = [];
  const trees = await Promise.all(
    failpointsOf('archive').map(async (failpoint) => {
      const repo = await checkout();
      return { failpoint, repo, tree: await create(repo) };
    }),
  );
  for (const { failpoint, repo, tree } of trees) {
    tree.write({ 'draft.txt': failpoint });
    stopped.push({ failpoint, repo, tree, ...(await stopAt(failpoint, () => tree.post('archive', { force: true }))) });
  }
  await killAndRestart();

  expect(stopped).toHaveLength(10);
  for (const { failpoint, repo, tree, answer } of stopped) {
    const { body } = await answer;
    expect([failpoint, body.state]).toEqual([failpoint, 'archived']);
    expect([await worktreesOf(repo), await branchesOf(repo)]).toEqual([[repo.dir], ['main']]);
    expect(readdirSync(dirname(tree.dir)).sort()).toEqual(['.gitignore', '.owner']);
    await run('sh', ['-c', body.saved.restore]);
    expect(read(tree, 'draft.txt')).toBe(failpoint);
  }
});

test('no git outlives a worker that is killed inside git worktree add, or as it writes the files', async () => {
  // Git waits for ever for a ref that is locked, and for an object that is a pipe.
  const [adding, writing] = [await checkout(), await checkout()];
  await adding.git('config', 'core.filesRefLockTimeout', '-1');
  adding.write({ '.git/refs/heads/task.lock': '' });
  const object = join(writing.dir, '.git/objects', (await writing.head('HEAD:b.txt')).replace(/../, '$&/'));
  const content = readFileSync(object);
  rmSync(object);
  await run('mkfifo', [object]);
  const answers = [adding, writing].map(({ dir }) => tryCreate({ repo: dir, name: 'task' }));
  const [{ directory }] = await until(async () => {
    const rows = await server.sql('SELECT directory FROM worktrees WHERE repo = $1', [writing.dir]);
    return existsSync(join(rows[0].directory, 'a.txt')) && rows;
  });
  const started = await until(() => {
    const found = descendantsOf(worker.child.pid);
    return (
      [/^git worktree add/, /git branch/, /^git reset/].every((one) =>
        found.some(({ command }) => one.test(command)),
      ) && found
    );
  });

  await killAndRestart(async () => {
    await until(() => started.every(({ pid }) => commandOf(pid) === ''));
    adding.write({ '.git/refs/heads/task.lock': null });
    rmSync(object);
    writeFileSync(object, content);
    new Clone(directory).write({ 'early.txt': 'early' });
  });

  // Git had opened b.txt and not yet filled it. Recovery cannot tell that from an edit.
  expect(await Promise.all(answers)).toMatchObject([{ status: 201 }, refused(409, 'OUTCOME_UNPROVEN', 'b.txt')]);
  expect(await worktreesOf(adding)).toHaveLength(2);
  expect(await new Clone(directory).git('status', '--short')).toBe(' M b.txt\n?? early.txt');
});

test('recovery deletes no file, and no branch that moved or that it did not claim', async () => {
  const [archived, late] = [await checkout(), await create(await checkout())];
  const retired = await create(archived);
  const reused = await stopAt('worktree.archive.removed', () => retired.post('archive'));
  const written = await stopAt('worktree.archive.tombstoned', () => late.post('archive'));
  const moved = await createStoppedAt('worktree.create.added');
  const early = await createStoppedAt('worktree.create.linked');
  const claimed = await createStoppedAt('worktree.create.added');
  const [edited, unclaimed] = [
    await createStoppedAt('worktree.create.linked'),
    await createStoppedAt('worktree.create.prepared'),
  ];

  await killAndRestart(async () => {
    await archived.git('branch', '--force', 'task', await archived.commit({ 'a.txt': 'newer' }));
    retired.write({ 'new-tenant.txt': 'new' });
    late.write({ 'late.txt': 'late' });
    await moved.tree.commit({ 'a.txt': 'work' });
    await moved.repo.git('worktree', 'remove', '--force', '--force', moved.tree.dir);
    await claimed.repo.git('worktree', 'remove', '--force', '--force', claimed.tree.dir);
    early.tree.write({ 'a.txt': 'a\n', 'early.txt': 'early' });
    edited.tree.write({ 'a.txt': 'edited' });
    await unclaimed.repo.git('branch', 'task');
  });

  expect((await reused.answer).body.notes).toEqual([
    expect.stringContaining('was left'),
    expect.stringContaining('was kept'),
  ]);
  expect([read(retired, 'new-tenant.txt'), await branchesOf(archived)]).toEqual(['new', ['main', 'task']]);
  expect(await written.answer).toMatchObject(refused(409, 'UNSAVED_WORK', 'late.txt'));
  expect([(await claimed.answer).status, (await early.answer).status]).toEqual([201, 201]);
  expect(await early.tree.git('status', '--short')).toBe('?? early.txt');
  for (const { answer, again, repo } of [moved, edited, unclaimed]) {
    expect(await answer).toMatchObject(refused(409, 'OUTCOME_UNPROVEN'));
    expect(await again()).toMatchObject(refused(409, 'OUTCOME_UNPROVEN'));
    expect(await branchesOf(repo)).toEqual(['main', 'task']);
  }
  expect([await moved.repo.git('show', 'task:a.txt'), read(edited.tree, 'a.txt')]).toEqual(['work', 'edited']);

  for (const line of (await edited.answer).body.hint.split('\n').slice(1, 3)) {
    expect(await run('sh', ['-c', line.slice(line.indexOf('git -C'))])).toMatchObject({ code: 0 });
  }
  expect(await edited.again()).toMatchObject({ status: 201 });
});

test('a retry never takes over from an owner that is only frozen', async () => {
  const frozen = worker;
  const { repo, answer } = await createStoppedAt('worktree.create.linked');
  frozen.child.kill('SIGSTOP');
  await startWorker();
  await until(() => descendantsOf(worker.child.pid).some(({ command }) => command.startsWith('flock --exclusive')));
  expect(await server.sql('SELECT state FROM worktrees WHERE repo = $1', [repo.dir])).toEqual([{ state: 'prepared' }]);

  server.failpoints.release('worktree.create.linked');
  frozen.child.kill('SIGCONT');
  expect(await answer).toMatchObject({ status: 201 });
  expect(await worktreesOf(repo)).toHaveLength(2);
});
