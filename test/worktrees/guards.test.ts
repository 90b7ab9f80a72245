import { chmodSync, existsSync, readdirSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { checkName } from '../../core/worktrees';
import { Clone, run, scratch } from '../support';
import { branchesOf, read, refused, useWorktrees } from './support';

const { server, root, checkout, create, tryCreate, newDirectory } = useWorktrees({
  tokens: { docs: { roles: ['worktree'], paths: ['/docs'] }, other: { roles: ['worktree'] }, pusher: {} },
});

test('nothing outside the roots is used, however it is reached', async () => {
  const outside = await Clone.init();
  await outside.commit({ 'a.txt': 'a' });
  const [link, linked, sibling] = [join(root, 'link'), join(newDirectory(), 'linked'), `${root}-sibling`];
  symlinkSync(outside.dir, link);
  await outside.git('worktree', 'add', '--quiet', '--detach', linked);
  await outside.git('clone', '--quiet', '.', sibling);
  const leaky = await checkout();
  symlinkSync(outside.dir, join(leaky.dir, '.git/worktrees'));
  const before = readdirSync(outside.dir, { recursive: true });

  for (const [repo, why] of [
    [outside.dir, 'is outside'],
    [`${outside.dir}/absent`, 'is outside'],
    [`${root}/../..${outside.dir}`, 'is outside'],
    [sibling, 'is outside'],
    [link, 'symlink'],
    [linked, 'git dir'],
    [leaky.dir, 'git dir'],
  ]) {
    expect(await tryCreate({ repo, name: 'x' })).toMatchObject(refused(403, 'OUTSIDE_ROOTS', why));
  }
  expect(readdirSync(outside.dir, { recursive: true })).toEqual(before);
});

test('only the top of a checkout is a repo', async () => {
  const repo = await checkout();
  repo.write({ 'src/main.ts': '' });
  for (const path of [
    join(repo.dir, 'src'),
    join(repo.dir, 'a.txt'),
    join(repo.dir, 'a.txt/x'),
    join(root, 'absent'),
  ]) {
    expect(await tryCreate({ repo: path, name: 'x' })).toMatchObject(refused(400, 'NOT_A_CHECKOUT', path));
  }
  for (const body of [{ repo: 'relative' }, { repo: repo.dir, path: '/docs' }, {}]) {
    expect(await tryCreate({ ...body, name: 'x' })).toMatchObject(refused(400, 'INVALID_REQUEST'));
  }
});

test('a name or a base that could be a path or an option is refused', async () => {
  const { dir: repo } = await checkout();
  for (const name of ['../x', '--force', '', '.git', 'a/b', 'a b', 'x\n', 'x.lock', 'HEAD', 'a'.repeat(65)]) {
    expect(await tryCreate({ repo, name })).toMatchObject(refused(400, 'INVALID_NAME'));
  }
  for (const base of ['--force', '', 'a..b', 'main:a.txt', '^main', '@{-1}']) {
    expect(await tryCreate({ repo, name: 'x', base })).toMatchObject(refused(400, 'INVALID_BASE'));
  }
});

test('git takes every name that passes as a branch', async () => {
  const pieces = fc.constantFrom('a', '0', '.', '-', '_', '.lock', 'HEAD', '/', '@');
  const names = fc.sample(fc.string({ unit: pieces, maxLength: 4 }), { seed: 1, numRuns: 400 });
  const passed = [...new Set(names)].filter((name) => !checkName(name));
  const script = 'for name; do git check-ref-format --branch "$name"; done';

  expect(passed.length).toBeGreaterThan(20);
  expect((await run('sh', ['-c', script, 'sh', ...passed])).stdout).toBe(`${passed.join('\n')}\n`);
});

async function whileHeldAt<T>(failpoint: string, request: () => Promise<T>, meanwhile: () => unknown) {
  server.failpoints.arm(failpoint, 'hold');
  const answer = request();
  await server.failpoints.reached(failpoint);
  await meanwhile();
  server.failpoints.release(failpoint);
  return answer;
}

async function swapAt(failpoint: string) {
  const [repo, other] = [await checkout(), await checkout()];
  const answer = await whileHeldAt(
    failpoint,
    () => tryCreate({ repo: repo.dir, name: 'x' }),
    () => {
      renameSync(repo.dir, `${repo.dir} aside`);
      renameSync(other.dir, repo.dir);
    },
  );
  expect(await branchesOf(repo)).toEqual(['main']);
  expect(existsSync(join(repo.dir, '.git/worktrees'))).toBe(false);
  return { answer, first: new Clone(`${repo.dir} aside`) };
}

test('a checkout that is swapped while its request waits is refused', async () => {
  const { answer, first } = await swapAt('worktree.authorised');
  expect(answer).toMatchObject(refused(409, 'DIRECTORY_REPLACED'));
  expect(await branchesOf(first)).toEqual(['main']);
});

test('a checkout that is swapped inside the gate does not draw git after it', async () => {
  const { first } = await swapAt('worktree.create.prepared');
  expect(await branchesOf(first)).toEqual(['main', 'x']);
});

test('a worktree or a managed root that has become a symlink is not followed', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  const outside = new Clone(scratch());
  outside.write({ 'precious.txt': 'precious' });
  const replace = (path: string) => {
    renameSync(path, `${path}-aside`);
    symlinkSync(outside.dir, path);
  };

  const archive = () => tree.post('archive', { force: true });
  const answer = await whileHeldAt('worktree.archive.tombstoned', archive, () => replace(tree.dir));
  expect(answer).toMatchObject(refused(409, 'WORKTREE_CHANGED'));
  expect(await archive()).toMatchObject(refused(409, 'DIRECTORY_REPLACED'));
  replace(dirname(tree.dir));
  expect(await tryCreate({ repo: repo.dir, name: 'x' })).toMatchObject(refused(403, 'OUTSIDE_ROOTS', 'symlink'));
  expect(readdirSync(outside.dir)).toEqual(['precious.txt']);
});

test("none of a checkout's hooks, filters, drivers or monitors runs", async () => {
  const [repo, upstream, tools] = [await checkout(), await checkout(), new Clone(scratch())];
  await repo.commit({ '.gitattributes': '*.txt filter=mine merge=mine\n' });
  const [program, ran] = [join(tools.dir, 'program'), join(tools.dir, 'ran')];
  tools.write({ program: `#!/bin/sh\necho "$0" >> ${ran}\n`, included: `[filter "mine"]\nsmudge = ${program}\n` });
  chmodSync(program, 0o755);
  for (const hook of ['post-checkout', 'reference-transaction', 'post-index-change', 'post-merge', 'commit-msg']) {
    symlinkSync(program, join(repo.dir, '.git/hooks', hook));
  }
  const settings = {
    ...Object.fromEntries(
      ['core.fsmonitor', 'filter.mine.clean', 'merge.mine.driver', 'gpg.program', 'remote.up.uploadpack'].map((key) => [
        key,
        program,
      ]),
    ),
    'includeIf.onbranch:task.path': join(tools.dir, 'included'),
    'filter.mine.required': 'true',
    'commit.gpgSign': 'true',
    'remote.up.url': upstream.dir,
  };
  await repo.git('branch', 'clash');
  const plain = await Clone.from(repo.dir);
  await plain.commit({ 'a.txt': 'theirs' });
  await plain.git(
    'push',
    '--quiet',
    '--receive-pack=git -c core.hooksPath=/dev/null receive-pack',
    'origin',
    'HEAD:clash',
  );
  for (const [key, value] of Object.entries(settings)) await repo.git('config', key, value);
  tools.write({ ran: '' });

  expect((await create(repo, 'fetched', { base: 'up/main' })).answer.notes).toEqual([]);
  const tree = await create(repo, 'task', { base: 'main' });
  tree.write({ 'a.txt': 'ours' });
  const quiet = ['core.hooksPath=/dev/null', 'core.fsmonitor=false', 'filter.mine.clean=cat', 'commit.gpgSign=false'];
  await tree.git(...quiet.flatMap((setting) => ['-c', setting]), 'commit', '--all', '--message=Ours');
  expect(await tree.post('merge')).toMatchObject({ status: 200 });
  const clash = await create(repo, 'mine', { base: 'clash' });
  await clash.git(...quiet.flatMap((setting) => ['-c', setting]), 'update-ref', 'refs/heads/clash', 'main');
  expect(await clash.post('update')).toMatchObject(refused(409, 'MERGE_CONFLICT'));
  expect((await clash.show()).status).toMatchObject({ unfinished: 'merge' });
  expect(await clash.post('archive', { force: true })).toMatchObject({ status: 200 });
  expect(read(tools, 'ran')).toBe('');

  await repo.tryGit('switch', '--create', 'by-hand');
  expect(read(tools, 'ran')).toContain('post-checkout');
});

test('a token needs the role and the path, and manages only its own worktrees', async () => {
  await server.seed('/docs', { 'a.md': 'a' });
  expect(await tryCreate({ path: '/docs', name: 'x' }, undefined, 'pusher')).toMatchObject(
    refused(403, 'ROLE_REQUIRED'),
  );
  expect(await tryCreate({ path: '/', name: 'x' }, undefined, 'docs')).toMatchObject(refused(403, 'OUT_OF_SCOPE'));
  const { id, directory } = (await tryCreate({ path: '/docs', name: 'x' }, undefined, 'docs')).body;
  expect(await tryCreate({ repo: directory, name: 'y' })).toMatchObject(refused(400, 'NOT_A_CHECKOUT', 'monorepo'));

  for (const verb of ['hold', 'release', 'update', 'merge', 'archive']) {
    const answer = await server.api('POST', `/worktrees/${id}/${verb}`, {}, { as: 'other' });
    expect(answer).toMatchObject(refused(403, 'NOT_OWNER', 'docs'));
  }
  expect(await server.api('POST', `/worktrees/${id}/archive`, {})).toMatchObject({ status: 200 });
});

test('a token that is revoked while its request waits is refused', async () => {
  const repo = await checkout();
  const { secret } = (await server.api('POST', '/tokens', { name: 'brief', roles: ['worktree'] })).body;
  const answer = await whileHeldAt(
    'worktree.authorised',
    () => tryCreate({ repo: repo.dir, name: 'x' }, undefined, { secret }),
    () => server.api('DELETE', '/tokens/brief'),
  );
  expect(answer).toMatchObject(refused(403, 'TOKEN_REVOKED'));
});
