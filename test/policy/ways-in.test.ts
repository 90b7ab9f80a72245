import { chmodSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { commitAndPropose, commitByApi, read, review, setPolicy, untilState } from '../proposals/support';
import { Clone, useServer, type Files } from '../support';
import { untilQueued } from '../trunk/support';
import { blockedOn, governed, kindsOf, TOKENS } from './support';

const server = useServer({ tokens: TOKENS });
const REVIEWED = { approvals: { min: 1 } };

/** Pushes these files straight to main, takes the commit back, and gives the refusal's code. */
async function refusalOf(clone: Clone, files: Files) {
  await clone.commit(files);
  const { refusal } = await clone.tryPush();
  await clone.git('reset', '--hard', '--quiet', 'origin/main');
  return refusal;
}

async function pushHistory(path: string, refspec: string, files: Files) {
  const source = await Clone.init(server.gitUrl(path));
  await source.commit(files);
  return source.tryPush(refspec);
}

describe('a directory that needs an approval', () => {
  const treeNow = async () => (await server.api('GET', '/tree?path=/top/vault')).body.items;
  let parent: Clone;
  let before: unknown[];

  beforeAll(async () => {
    parent = await server.seed('/top', { 'vault/a.txt': 'a', 'vault/deep/b.txt': 'b', 'open.txt': 'open' }, 'dev');
    await setPolicy(server, '/top/vault', REVIEWED);
    before = await treeNow();
    expect(before).toHaveLength(2);
  });
  afterEach(async () => expect(await treeNow()).toEqual(before));

  test.each([
    ['itself', '/top/vault', 'a.txt', 'dev'],
    ['its child', '/top/vault/deep', 'b.txt', 'dev'],
    ['a child that is new', '/top/vault/new', 'c.txt', 'dev'],
    ['its parent', '/top', 'vault/a.txt', 'dev'],
    ['the root, as an admin', '/', 'top/vault/.hidden', 'admin'],
  ])('is not changed through %s', async (_way, path, file, as) => {
    const clone = await server.clone(path, as);
    const proposal = await blockedOn(server, ['approval'], clone, { [file]: 'changed' });
    expect(proposal.missing[0].path).toBe('/top/vault');
    const direct = await clone.tryPush();
    expect(direct.refusal).toBe(path === '/' ? 'ROOT_PUSH' : 'POLICY_BLOCKED');
    expect(direct.stderr).toContain('git push origin HEAD:refs/for/main');
  });

  test('is not deleted or renamed from above', async () => {
    expect(await refusalOf(parent, { vault: null })).toBe('POLICY_BLOCKED');
    await parent.git('mv', 'vault', 'free');
    expect(await refusalOf(parent, {})).toBe('POLICY_BLOCKED');
    await blockedOn(server, ['approval'], await server.clone('/', 'dev'), { top: null });
  });

  test('is not emptied from inside', async () => {
    expect(await refusalOf(await server.clone('/top/vault', 'dev'), { 'a.txt': null, deep: null })).toBe(
      'POLICY_BLOCKED',
    );
  });

  test("does not give its place to a symlink, or let a file's mode change", async () => {
    parent.write({ vault: null });
    symlinkSync('open.txt', join(parent.dir, 'vault'));
    expect(await refusalOf(parent, {})).toBe('POLICY_BLOCKED');
    chmodSync(join(parent.dir, 'vault/a.txt'), 0o755);
    expect(await refusalOf(parent, {})).toBe('POLICY_BLOCKED');
  });

  test('takes no import and no API commit', async () => {
    const imported = await pushHistory('/top/vault/imported', 'HEAD:refs/import/main', { 'c.txt': 'c' });
    expect(imported.refusal).toBe('POLICY_BLOCKED');
    const { status, body } = await commitByApi(server, '/top', { 'vault/a.txt': null });
    expect([status, ...kindsOf(body)]).toEqual([202, 'approval']);
  });

  test('does not hold up its neighbours, even one whose name begins like its own', async () => {
    await parent.commitAndPush({ 'open.txt': 'changed', 'vaulted/a.txt': 'a' });
    expect(await read(server, '/top/vaulted/a.txt')).toBe('a');
  });
});

test('a directory that does not exist yet is governed, against a symlink in its place and an import above it', async () => {
  await setPolicy(server, '/later/vault', REVIEWED);
  expect((await pushHistory('/later', 'HEAD:refs/import/main', { 'vault/a': 'a' })).refusal).toBe('POLICY_BLOCKED');
  const parent = await server.seed('/later', { 'open/a': 'a' });
  symlinkSync('open', join(parent.dir, 'vault'));
  expect(await refusalOf(parent, {})).toBe('POLICY_BLOCKED');
});

test('a policy outlives the directory that it governs', async () => {
  const parent = await server.seed('/lasting', { 'vault/a': 'a', 'open.txt': 'open' }, 'dev');
  await setPolicy(server, '/lasting/vault', REVIEWED);
  const deletion = await blockedOn(server, ['approval'], parent, { vault: null });
  await review(server, deletion, 'lead');
  await untilState(server, deletion.id, 'integrated');

  await parent.git('pull', '--quiet');
  expect(await refusalOf(parent, { 'vault/b': 'b' })).toBe('POLICY_BLOCKED');
});

test('a mount is neither made nor moved past a policy', async () => {
  await setPolicy(server, '/third-party/lib/vault', REVIEWED);
  expect((await pushHistory('/third-party/lib', 'HEAD:refs/heads/main', { 'vault/a': 'a' })).refusal).toBe(
    'POLICY_BLOCKED',
  );
  const mount = await server.seed('/third-party/lib', { 'open.txt': 'open' });
  expect(await refusalOf(mount, { 'vault/a': 'a' })).toBe('POLICY_BLOCKED');
});

test('a revert waits like any other change', async () => {
  const clone = await server.seed('/undone', { 'a.txt': 'old' }, 'dev');
  await clone.commit({ 'a.txt': 'new' });
  const { operationId } = await clone.push();
  await setPolicy(server, '/undone', REVIEWED);

  const { status, body } = await server.api('POST', `/operations/${operationId}/revert`, {}, { as: 'dev' });
  expect([status, ...kindsOf(body), await read(server, '/undone/a.txt')]).toEqual([202, 'approval', 'new']);
  await review(server, body, 'lead');
  await untilState(server, body.id, 'integrated');
  expect(await read(server, '/undone/a.txt')).toBe('old');
});

test('deniedPaths stops dotfiles, odd names, all that lies in a directory, and deletions', async () => {
  const policy = { deniedPaths: ['**/*.key', '**/.env', 'frozen'] };
  const clone = await governed(server, '/denied', policy, 'dev', { 'frozen/a.txt': 'a' });
  for (const file of ['.env', '.a/.b.key', 'line\nbreak/.env', 'frozen/.new']) {
    expect([file, await refusalOf(clone, { [file]: 'x' })]).toEqual([file, 'POLICY_DENIED']);
  }
  expect(await refusalOf(clone, { frozen: null })).toBe('POLICY_DENIED');
  expect(await refusalOf(clone, { '.env.example': 'x' })).toBeUndefined();

  const proposed = await commitAndPropose(clone, { 'a/.env': 'x' });
  expect(proposed.refusal).toBe('POLICY_DENIED');
  expect(proposed.stderr).toContain('allows no change to /denied/a/.env');
});

test('every policy above a file applies, and counts only the files below itself', async () => {
  const clone = await governed(server, '/outer', { deniedPaths: ['inner/*.key'] });
  await setPolicy(server, '/outer/inner', { maxChangedFiles: 1 });
  expect(await refusalOf(clone, { 'inner/a': 'a', 'inner/b': 'b' })).toBe('POLICY_DENIED');
  expect(await refusalOf(clone, { 'inner/a': 'a', b: 'b' })).toBeUndefined();
  expect(await refusalOf(await server.clone('/outer/inner'), { 'a.key': 'a' })).toBe('POLICY_DENIED');
});

test("building on another's draft brings its files and its author before the policy", async () => {
  const policy = { allowedAuthors: ['dev'], protectedPaths: [{ glob: 'deploy' }] };
  const mine = await governed(server, '/stacked', policy);
  const stackOn = async (draft) => {
    await mine.git('fetch', '--quiet', 'origin', `refs/proposals/${draft.id}/head`);
    await mine.git('reset', '--hard', '--quiet', 'FETCH_HEAD');
  };
  await stackOn(await commitAndPropose(await server.clone('/stacked', 'other'), { 'theirs.txt': 'x' }, 'draft'));
  const onStranger = await commitAndPropose(mine, { 'mine.txt': 'x' });
  expect(onStranger.stderr).toContain('takes no commits from other. (POLICY_DENIED)');
  expect((await mine.tryPush()).refusal).toBe('POLICY_DENIED');

  await stackOn(await commitAndPropose(await server.clone('/stacked', 'dev'), { 'deploy/a': 'x' }, 'draft'));
  await mine.commit({ 'mine.txt': 'x' });
  expect((await mine.push('HEAD:refs/for/main/on-top')).stderr).toContain('1 approval, for /stacked/deploy');
  expect(await server.files('/stacked')).toEqual(['first.txt']);
});

test('a policy that is set while a push waits in the queue governs it', async () => {
  const clone = await server.seed('/queued', { 'a.txt': 'a' });
  await clone.commit({ 'a.txt': 'changed' });
  server.failpoints.arm('claim.before', 'hold');
  const pushing = clone.tryPush();
  await untilQueued(server, 1);
  await setPolicy(server, '/queued', REVIEWED);
  server.failpoints.release('claim.before');
  expect((await pushing).refusal).toBe('POLICY_BLOCKED');
});
