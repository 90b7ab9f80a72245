import { Clone, run, scratch, useServer } from '../support';
import { fsckRoot, manyCommits, packOf, untilQueued, viewTips } from './support';
import { Pack, rawPush } from './wire';

const server = useServer();

describe('one commit', () => {
  test('becomes the tip as it is, push after push, and the root repeats its words (I2)', async () => {
    const clone = await server.seed('/one', { a: '0' });
    for (const round of ['1', '2', '3']) {
      const commit = await clone.commitAndPush({ a: round }, `Round ${round}\n\nWith a body.`);
      expect(await server.tip('/one')).toBe(commit);
    }
    const root = await server.clone('/');
    const words = ['log', '-4', '--format=%an %ae %aI %cn %ce %B'];
    expect(await root.git(...words)).toBe(await clone.git(...words));
    expect(await root.head('HEAD:one')).toBe(await clone.head('HEAD^{tree}'));
  });

  test('creates every missing parent', async () => {
    const clone = await server.seed('/deep/er/still', { a: 'a' });
    expect(await server.tip('/deep/er/still')).toBe(await clone.head());
    expect(await server.files('/deep')).toEqual(['er/still/a']);
  });

  test('that changes nothing moves its own view and no other', async () => {
    const clone = await server.seed('/quiet/inner', { 'sub/a': 'a' });
    await Promise.all([server.tip('/quiet'), server.tip('/quiet/inner/sub')]);
    const before = await viewTips(server);
    const empty = await clone.commitAndPush({}, 'Nothing');
    expect(await viewTips(server)).toEqual({ ...before, '/quiet/inner': empty });
  });
});

describe('several commits', () => {
  test('land as one squash that lists them, and each other view gets one roll-up (I2a, I4)', async () => {
    const clone = await server.seed('/team/app', { 'lib/a': '0' });
    await Promise.all([server.tip('/team'), server.tip('/team/app/lib')]);
    const before = await viewTips(server);
    const ids = [];
    for (const [day, name] of ['Helper', 'Test Author', 'Test Author'].entries()) {
      clone.write({ 'lib/a': `day ${day}` });
      const author = `--author=${name} <${name === 'Helper' ? 'helper' : 'author'}@example.com>`;
      await clone.git('commit', '-am', `Day ${day}\n\nBody`, author, `--date=2024-03-0${day + 1}T10:00:00-03:30`);
      ids.push(await clone.head());
    }
    const { stderr } = await clone.push();
    const after = await viewTips(server);
    const squash = after['/team/app'];
    expect(stderr).toMatch(new RegExp(`${squash}[^]*git pull --rebase[^]*git fetch && git reset --hard origin/main`));

    const reader = await Clone.init(server.gitUrl('/team/app'));
    await reader.git('fetch', 'origin', ...Object.values(after), ids[2]);
    const show = (id: string, format: string) => reader.git('show', '-s', `--format=${format}`, id);
    expect(await show(squash, '%s|%T|%an %aI|%cn')).toBe(
      `Squash 3 commits at /team/app|${await show(ids[2], '%T|%an %aI|%cn')}`,
    );
    expect(await show(squash, '%b')).toContain(
      await reader.git('log', '--reverse', '-3', '--format=%H %aI %an <%ae>%n    %s', ids[2]),
    );
    const shared = [
      `Mono-Squash-Range: ${before['/team/app']}..${ids[2]}`,
      'Mono-Squash-Count: 3',
      'Mono-Author-Date-Range: 2024-03-01T10:00:00-03:30..2024-03-03T10:00:00-03:30',
      'Co-authored-by: Helper <helper@example.com>',
    ];
    for (const view of ['/team/app', '/', '/team', '/team/app/lib']) {
      const pointer = view === '/team/app' ? [] : [`Mono-Squash-Commit: ${squash}`];
      expect(await show(after[view], '%P')).toBe(before[view]);
      expect((await show(after[view], '%(trailers)')).split('\n')).toEqual([
        'Mono-Path: /team/app',
        `Mono-Ref-Path: ${view}`,
        ...pointer,
        ...shared,
      ]);
    }
    expect(await show(after['/'], '%s %an')).toBe('Land 3 commits at /team/app Test Author');
    expect(await show(after['/'], '%b')).not.toContain(ids[0]);
  });

  test('to a new directory make a squash with no parent and no range, at any length up to the limit', async () => {
    const clone = await server.clone('/long');
    const ids = await manyCommits(clone, 250);
    expect((await clone.push()).stderr).toContain('trunkline import . --at /long');
    const landed = await server.clone('/long');
    expect(await landed.git('rev-list', '--count', 'HEAD')).toBe('1');
    const message = await landed.git('log', '--format=%B');
    expect(message.match(/^[0-9a-f]{40}(?= )/gm)).toEqual(ids);
    expect(message).toContain('Mono-Squash-Count: 250');
    expect(message).not.toMatch(/Mono-Squash-Range|Mono-Author-Date-Range|Co-authored-by/);
  });

  test('leave a clone that goes on with `git pull --rebase`, keeping later work', async () => {
    const clone = await server.seed('/onward', { a: '0' });
    await clone.commit({ a: '1' });
    await clone.commitAndPush({ a: '2' });
    await clone.commit({ later: 'work' });
    await clone.git('pull', '--rebase');
    await clone.push();
    expect(await clone.lines('log', '--format=%s')).toEqual([
      'Change later',
      'Squash 2 commits at /onward',
      'Change a',
    ]);
  });
});

test('`git verify-commit` accepts every kind of commit that the server makes, and no altered one', async () => {
  const clone = await server.seed('/signed', { 'sub/a': '0' });
  await server.tip('/signed/sub');
  await manyCommits(clone, 1);
  await clone.commitAndPush({ 'sub/a': '1' }, 'Grüße\r\nwith trailing space ');
  const tips = await viewTips(server);
  const made = [tips['/'], `${tips['/']}^`, tips['/signed'], tips['/signed/sub']];
  await clone.git('fetch', 'origin', ...Object.values(tips));

  const env = { GNUPGHOME: scratch('gpg') };
  const { body: key } = await server.api('GET', '/signing-key', undefined, { as: null });
  expect(await run('gpg', ['--no-autostart', '--import'], { env, input: key })).toMatchObject({ ok: true });
  expect(await clone.run(['verify-commit', ...made], { env })).toMatchObject({ ok: true });
  const altered = `${await clone.git('cat-file', 'commit', made[0])}\nMore\n`;
  const forged = await clone.run(['hash-object', '-w', '-t', 'commit', '--stdin'], { input: altered });
  expect((await clone.run(['verify-commit', forged.stdout.trim()], { env })).stderr).toContain('BAD signature');
});

describe('a repeat', () => {
  test('gets the recorded result, but the same tip from another base is a new request', async () => {
    const clone = await server.seed('/repeat', { a: '0' });
    const [from, middle, to] = [await clone.head(), ...(await manyCommits(clone, 2))];
    const { operationId } = await clone.push();
    const landed = await viewTips(server);

    const again = await rawPush(server, '/repeat', { from, to, pack: await packOf(clone, from, to) });
    expect(again).toMatchObject({ ok: true, operationId });
    expect(again.body).toContain(landed['/repeat']);
    expect(await server.sql('SELECT FROM queue WHERE operation_id = $1', [operationId])).toHaveLength(1);

    const stale = await rawPush(server, '/repeat', { from: middle, to });
    expect(stale.refusal).toBe('STALE_BASE');
    expect(stale.body).toMatch(/git pull --rebase[^]*refs\/for\/main[^]*git reset --hard origin\/main/);
    expect(await viewTips(server)).toEqual(landed);
  });

  test('of a refused push counts its commits again, though the server has them all', async () => {
    const parent = await server.seed('/recount', { inner: 'a file in the way' });
    const clone = await Clone.init(server.gitUrl('/recount/inner'));
    const [, to] = await manyCommits(clone, 2);
    expect((await clone.tryPush()).refusal).toBe('PATH_IS_FILE');
    await parent.commitAndPush({ inner: null });
    expect((await rawPush(server, '/recount/inner', { to })).body).toContain('Your 2 commits landed as one');
  });

  test('joins the push while it waits, and another push to that directory is turned away', async () => {
    const pack = new Pack();
    const [to, other] = ['mine', 'theirs'].map((content) => pack.commit(pack.oneFile(content)));
    server.failpoints.arm('claim.before', 'hold');
    const twins = [1, 2].map(() => rawPush(server, '/joined', { to, pack }));
    await untilQueued(server, 1);
    expect((await rawPush(server, '/joined', { to: other, pack })).refusal).toBe('PATH_BUSY');
    server.failpoints.release('claim.before');
    expect(await Promise.all(twins)).toMatchObject([{ ok: true }, { ok: true }]);
    expect(await server.sql(`SELECT FROM queue WHERE path = '/joined'`)).toHaveLength(1);
  });

  test('of the tip onto itself is done only if that is the tip', async () => {
    const clone = await server.seed('/still', { a: '0' });
    const [old, tip] = [await clone.head(), await clone.commitAndPush({ a: '1' })];
    const before = await viewTips(server);
    expect((await rawPush(server, '/still', { from: tip, to: tip })).ok).toBe(true);
    expect((await rawPush(server, '/still', { from: old, to: old })).refusal).toBe('STALE_BASE');
    expect(await viewTips(server)).toEqual(before);
  });
});

describe('a refusal gives its code and the next command, and moves nothing', () => {
  let clone: Clone;
  beforeAll(async () => {
    clone = await server.seed('/refused', { a: '0' });
    await clone.commitAndPush({ a: '1' });
    const commit = (...parents: string[]) =>
      clone.git('commit-tree', '-m', 'Aside', ...parents.flatMap((id) => ['-p', id]), 'HEAD^{tree}');
    await clone.git('tag', 'next', await commit('HEAD'));
    await clone.git('tag', 'rewritten', await commit('HEAD^'));
    await clone.git('tag', 'merged', await commit('HEAD', 'rewritten'));
  });

  test.each([
    ['BRANCH_REFUSED', ['next:refs/heads/dev'], 'HEAD:main'],
    ['BRANCH_REFUSED', ['next:refs/heads/X-PACK'], 'HEAD:main'],
    ['TAG_REFUSED', ['next'], 'trunkline tag'],
    ['DELETE_REFUSED', [':main'], 'git rm -r'],
    ['TAG_REFUSED', ['next', '--tags'], 'trunkline tag'],
    ['MULTIPLE_REFS', ['next:main', '--tags'], '--no-follow-tags'],
    ['MERGE_COMMIT', ['merged:main'], 'refs/for/main'],
    ['NOT_FAST_FORWARD', ['+rewritten:main'], 'git pull --rebase'],
    ['INVALID_OPTION', ['next:main', '--push-option=drfat'], 'fence='],
  ])('%s for %j', async (code, [refspec, ...flags], advice) => {
    const before = await viewTips(server);
    const { refusal, stderr } = await clone.tryPush(refspec, ...flags);
    expect(refusal).toBe(code);
    expect(stderr).toContain(advice);
    expect(await viewTips(server)).toEqual(before);
  });

  test('ROOT_PUSH for main at /', async () => {
    const root = await server.clone('/');
    await root.commit({ top: 'level' });
    expect(await root.tryPush()).toMatchObject({ refusal: 'ROOT_PUSH', operationIds: [] });
  });

  test.each([
    ['BRANCH_REFUSED', '/', ['HEAD:refs/heads/dev']],
    ['MULTIPLE_REFS', '/', ['HEAD:main', '--tags']],
    ['DELETE_REFUSED', '/refused', [':main']],
  ])('%s at %s advises a push that / takes', async (code, path, [refspec, ...more]) => {
    const [root, refused] = [await server.clone('/'), await server.clone(path)];
    await refused.commit({ [code]: 'refused' });
    await refused.git('tag', 'extra');
    const { refusal, stderr } = await refused.tryPush(refspec, ...more);
    expect(refusal).toBe(code);

    await root.commit({ [code]: 'advised' });
    await root.git(.../git (push .*origin \S+)/.exec(stderr)[1].split(' '));
    expect(await server.files('/')).toContain(code);
  });

  test('UNKNOWN_BASE for an old id at a directory that has no view', async () => {
    const [from, to] = [await clone.head(), await clone.head('next')];
    const pack = await packOf(clone, from, to);
    expect((await rawPush(server, '/nowhere', { from, to, pack })).refusal).toBe('UNKNOWN_BASE');
    expect(await server.tip('/nowhere')).toBeUndefined();
  });

  test.each(['/etc/passwd', '../../outside', 'sub/../..'])('SYMLINK_ESCAPES for a link to %s', async (target) => {
    const pack = new Pack();
    const to = pack.commit(pack.tree(['120000', 'link', pack.add('blob', target)]));
    expect((await rawPush(server, '/links', { to, pack })).refusal).toBe('SYMLINK_ESCAPES');
  });
});

test('symlinks to a sibling directory, executables and submodules land as they are', async () => {
  const pack = new Pack();
  const blob = pack.add('blob', '../one/a');
  const tree = pack.tree(['120000', 'link', blob], ['100755', 'run', blob], ['160000', 'sub', 'ab'.repeat(20)]);
  expect((await rawPush(server, '/modes', { to: pack.commit(tree), pack })).ok).toBe(true);
  expect(await (await server.clone('/')).head('HEAD:modes')).toBe(tree);
  await fsckRoot(server);
});
