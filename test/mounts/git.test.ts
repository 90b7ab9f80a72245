import { Clone, useServer } from '../support';

const server = useServer({ tokens: { narrow: { paths: ['/third-party/mine/src'] } } });

const rootFile = async (path: string) => (await server.clone('/')).git('show', `HEAD:${path.slice(1)}`);
const refsIn = (clone: Clone, remote = 'origin') => clone.lines('ls-remote', '--symref', remote);

test('a mount keeps branches, tags and merges exactly as they were pushed', async () => {
  const source = await Clone.init(server.gitUrl('/third-party/lib'));
  await source.commit({ a: '1' });
  await source.git('switch', '--create', 'feature/café');
  await source.commit({ b: '1' });
  await source.git('switch', 'main');
  await source.commit({ a: '2' });
  await source.git('merge', '--no-edit', 'feature/café');
  await source.git('tag', 'light');
  await source.git('tag', '--message', 'Release', 'v1');
  await source.git('tag', '--message', 'A tag of a tag', 'nested', 'v1');
  await source.git('tag', '--message', 'A tag of a blob', 'blob', 'HEAD:a');
  await source.git('notes', 'add', '--message', 'A note');
  await source.git('push', '--mirror', server.gitUrl('/third-party/lib'));

  const own = (await refsIn(source, '.')).filter((line) => !line.includes('refs/remotes/'));
  for (const version of [0, 2]) {
    const clone = await server.clone('/third-party/lib', 'admin', '--config', `protocol.version=${version}`);
    expect(await refsIn(clone)).toEqual(own);
    await clone.git('fsck', '--strict');
  }
  expect(await server.files('/third-party')).toEqual(['lib/a', 'lib/b']);
});

test('the first branch pushed is the default, and only it moves the root', async () => {
  const source = await Clone.init(server.gitUrl('/third-party/old'));
  await source.commit({ a: 'on master' });
  await source.git('tag', 'v1');
  expect((await source.tryPush('v1')).refusal).toBe('NO_DEFAULT_BRANCH');
  await source.push('HEAD:refs/heads/master');
  const root = await server.tip('/');
  await source.commitAndPush({ a: 'on main' });

  expect(await server.tip('/')).toBe(root);
  expect(await (await server.clone('/third-party/old')).git('branch', '--show-current')).toBe('master');
  expect((await source.tryPush(':master')).refusal).toBe('DELETE_REFUSED');
});

test.each(['main', 'side'])('%s can be forced forward, back and forward again', async (branch) => {
  const path = `/third-party/forced-${branch}`;
  const clone = await server.seed(path, { a: 'old' });
  const [old, fresh] = [await clone.head(), await clone.commit({ a: 'new' })];
  await clone.push(`${old}:refs/heads/${branch}`);
  const parent = await server.clone('/third-party');
  const operations = [];
  for (const [commit, content] of [
    [fresh, 'new'],
    [old, 'old'],
    [fresh, 'new'],
    [old, 'old'],
  ]) {
    operations.push((await clone.push(`+${commit}:refs/heads/${branch}`)).operationId);
    expect(await clone.git('ls-remote', 'origin', branch)).toContain(commit);
    await parent.git('pull', '--ff-only');
    expect(await parent.git('show', `HEAD:forced-${branch}/a`)).toBe(branch === 'main' ? content : 'old');
  }
  expect(operations.slice(2)).toEqual(operations.slice(0, 2));
});

test('a ref named X-PACK can be pushed, and deleted with no pack at all', async () => {
  const clone = await server.seed('/third-party/deleting', { a: '1' });
  await clone.push('HEAD:refs/heads/X-PACK');
  expect(await clone.git('ls-remote', 'origin')).toContain('refs/heads/X-PACK');
  await clone.push(':X-PACK');
  expect(await clone.git('ls-remote', 'origin')).not.toContain('X-PACK');
});

test('a clone that stacks its proposals can push to a mount too', async () => {
  const clone = await server.seed('/third-party/stacking', { a: '1' });
  await clone.git('config', 'push.pushOption', 'stack');
  await clone.push('HEAD:refs/heads/side');
  expect(await clone.git('ls-remote', 'origin')).toContain('refs/heads/side');
});

test('refs that no clone could hold together are refused, and the rest of that push with them', async () => {
  const clone = await server.seed('/third-party/clash', { a: '1' });
  await clone.push('HEAD:refs/heads/fix/one');
  const before = await refsIn(clone);
  await clone.commit({ a: '2' });
  for (const refs of [['fix'], ['fix/one/more'], ['main', 'fix'], ['x', 'x/y']]) {
    const { stderr } = await clone.tryGit('push', 'origin', ...refs.map((ref) => `HEAD:refs/heads/${ref}`));
    expect(stderr).toContain('(REF_CONFLICT)');
  }
  expect((await clone.tryPush('HEAD:refs/for/main')).refusal).toBe('REF_RESERVED');
  expect((await clone.tryPush('HEAD^{tree}:refs/heads/tree')).refusal).toBe('INVALID_REF');
  expect(await refsIn(clone)).toEqual(before);
  await clone.git('push', 'origin', ':fix/one', 'HEAD:refs/heads/fix');
});

test('a directory inside a mount is a view that follows it and takes no push', async () => {
  const mount = await server.seed('/third-party/mine', { 'src/a': '1' });
  const inside = await server.clone('/third-party/mine/src', 'narrow');
  await mount.commitAndPush({ 'src/a': '2' });
  await mount.push('+HEAD^:refs/heads/main');
  await inside.git('pull', '--ff-only');
  expect(await inside.lines('log', '--format=%s')).toHaveLength(3);

  await inside.commit({ a: 'mine' });
  expect((await inside.tryPush()).refusal).toBe('MOUNT_READ_ONLY');
  await mount.git('remote', 'set-url', 'origin', server.gitUrl('/third-party/mine', 'narrow'));
  expect((await mount.tryPush()).refusal).toBe('OUT_OF_SCOPE');
  expect(await rootFile('/third-party/mine/src/a')).toBe('1');
});

test('a mount cannot be changed, removed or enclosed from above, but its neighbours can', async () => {
  await server.seed('/third-party/org/lib', { a: '1' });
  const parent = await server.clone('/third-party');
  for (const change of [{ 'org/lib/a': '2' }, { 'org/lib/b': '1' }, { 'org/lib': null }, { org: null }]) {
    await parent.commit(change);
    expect((await parent.tryPush()).refusal).toBe('MOUNT_READ_ONLY');
    await parent.git('reset', '--hard', 'origin/main');
  }
  await parent.commitAndPush({ 'org/lib2/a': 'beside it' });

  for (const [path, code] of [
    ['org', 'MOUNT_NESTED'],
    ['org/lib2', 'MOUNT_PATH_TAKEN'],
    ['org/lib2/a/b', 'PATH_IS_FILE'],
  ]) {
    const other = await Clone.init(server.gitUrl(`/third-party/${path}`));
    await other.commit({ x: path });
    expect((await other.tryPush('+HEAD:refs/heads/main')).refusal).toBe(code);
  }
});

test('an emptied mount leaves the root, keeps its place, and comes back', async () => {
  const mount = await server.seed('/third-party/hollow', { a: '1' });
  await mount.commitAndPush({ a: null });
  const parent = await server.clone('/third-party');
  expect(await parent.git('ls-files', 'hollow')).toBe('');
  await parent.commit({ 'hollow/b': 'squatter' });
  expect((await parent.tryPush()).refusal).toBe('MOUNT_READ_ONLY');
  await mount.commitAndPush({ c: 'back' });
  expect(await rootFile('/third-party/hollow/c')).toBe('back');
});

test('a directory that was emptied can become a mount', async () => {
  const inner = await server.seed('/third-party/group/lib', { a: '1' });
  const group = await server.clone('/third-party/group');
  await inner.commitAndPush({ a: null });
  await server.api('DELETE', '/mounts?path=/third-party/group/lib');
  await group.git('pull', '--ff-only');
  await group.commitAndPush({ b: 'mounted' });
  expect(await rootFile('/third-party/group/b')).toBe('mounted');
  expect((await server.api('GET', '/views?path=/third-party/group&state=live')).body.items).toEqual([]);
});

test('import mounts every branch and tag, and unmounting leaves ordinary files', async () => {
  const source = await Clone.init();
  await source.commit({ a: 'main' });
  await source.git('switch', '--create', 'develop');
  const tip = await source.commit({ a: 'develop' });
  await source.git('tag', '--message', 'Release', 'v1');
  expect(await server.cli(['import', source.dir, '--at', '/third-party/whole'])).toMatchObject({ code: 0 });
  expect(await refsIn(source, server.gitUrl('/third-party/whole'))).toEqual(await refsIn(source, '.'));
  expect((await server.cli(['mount', 'list'])).stdout).toMatch(
    new RegExp(`/whole +refs/heads/develop +${tip.slice(0, 12)}`),
  );

  expect((await server.api('DELETE', '/mounts?path=/third-party/whole', undefined, { as: 'narrow' })).status).toBe(403);
  expect((await server.cli(['mount', 'remove', '/third-party/whole'])).stdout).toContain('refs/tags/v1');
  await (await server.clone('/third-party')).commitAndPush({ whole: null });
  await server.seed('/third-party/whole', { b: 'another repository' });
  await (await server.clone('/')).git('fsck', '--strict');
});

test('the server does not start with an importDir that leaves a mount outside', async () => {
  await server.seed('/third-party/stranded', { a: '1' });
  server.options.settings = { importDir: '/vendor' };
  await expect(server.spawn('gateway').ready()).rejects.toThrow(/importDir.*\/third-party\//);
});
