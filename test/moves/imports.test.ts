import { createHash } from 'node:crypto';
import { TOKENS } from '../policy/support';
import {
  commitAndPropose,
  commitByApi,
  proposalOf,
  read,
  review,
  setPolicy,
  TEN_LINES,
  untilState,
} from '../proposals/support';
import { Clone, until, useServer } from '../support';
import { expectWhole } from '../support/crash';
import { codeOf, mint, move, moved } from './support';

const server = useServer({ tokens: TOKENS });

async function commitAs(clone: Clone, author: string, files: Record<string, string>) {
  clone.write(files);
  await clone.git('add', '--all');
  await clone.git('commit', '--author', `${author} <${author}@example.com>`, '--message', `By ${author}`);
}

/** Ann writes two lines, Bob a third on a branch that is merged, and Cy another file. */
async function newSource() {
  const source = await Clone.init();
  await commitAs(source, 'Ann', { f: 'one\ntwo\n' });
  await source.git('switch', '--create', 'side');
  await commitAs(source, 'Bob', { f: 'one\ntwo\nthree\n' });
  await source.git('switch', 'main');
  await commitAs(source, 'Cy', { g: 'g' });
  await source.git('merge', '--message', 'Merge the side', 'side');
  await source.git('branch', '--delete', 'side');
  return source;
}

async function bringIn(source: Clone, path: string, ...flags: string[]) {
  const { code, stdout } = await server.cli(['import', source.dir, '--at', path, '--json', ...flags]);
  return { ...JSON.parse(stdout), exit: code };
}

async function gitBlame(clone: Clone, file: string) {
  return [...(await clone.git('blame', '--line-porcelain', file)).matchAll(/^author (.*)/gm)].map(([, name]) => name);
}

async function apiBlame(path: string) {
  return (await server.api('GET', `/blame?path=${path}`)).body.items.map(
    ({ first, author }) => `${first} ${author.name}`,
  );
}

/** A commit to a page, so that every cursor is used. */
async function apiLog(path: string, cursor = '') {
  const { items, next } = (await server.api('GET', `/log?path=${path}&limit=1${cursor && `&cursor=${cursor}`}`)).body;
  return [items[0].subject, ...(next ? await apiLog(path, next) : [])];
}

test('imported history shows above with its own authors, through a catch-up, GC and a move', async () => {
  const [source, root] = [await newSource(), await server.clone('/')];
  const before = await root.head();
  await bringIn(source, '/team/shop');
  const team = await server.clone('/team');
  await commitAs(source, 'Di', { f: 'one\n2\nthree\n' });
  await bringIn(source, '/team/shop');
  await server.api('POST', '/gc', { graceSeconds: 0 });

  for (const [clone, file] of [[root, 'team/shop/f'] as const, [team, 'shop/f'] as const]) {
    await clone.git('pull', '--ff-only');
    await clone.git('fsck', '--strict');
    expect(await gitBlame(clone, file)).toEqual(['Ann', 'Di', 'Bob']);
    expect(await clone.lines('log', '--format=%an', '--', file)).toEqual(['Di', 'Bob', 'Ann']);
    expect(await clone.lines('log', '--format=%s', '--grep=^By Ann')).toHaveLength(1);
  }
  expect(await root.head('HEAD~2')).toBe(before);
  expect(await team.lines('log', '--first-parent', '--format=%s')).toHaveLength(3);

  await moved(server, '/team/shop', '/team/store');
  expect(await apiBlame('/team/store/f')).toEqual(['1 Ann', '2 Di', '3 Bob']);
  expect(await apiLog('/team/store/f')).toEqual([
    'Move /team/shop to /team/store',
    'Import history at /team/shop',
    'By Di',
    'Merge the side',
    'By Ann',
  ]);
  await commitAs(source, 'Ed', { h: 'h' });
  await source.git('branch', 'work');
  await setPolicy(server, '/team/store', { branches: {} });
  expect(await bringIn(source, '/team/shop')).toMatchObject({ exit: 0, path: '/team/store', branches: 1, left: [] });
  expect(await server.tip('/team/store')).toBe(await source.head());
});

test('once both sides have moved, catching up proposes a merge, which waits for the policy', async () => {
  const source = await newSource();
  await commitAs(source, 'Ann', { long: TEN_LINES });
  await bringIn(source, '/both');
  await server.seed('/both', { long: TEN_LINES.replace('line 0', 'here') });
  await setPolicy(server, '/both', { approvals: { min: 1 } });
  await commitAs(source, 'Di', { long: TEN_LINES.replace('line 8', 'there') });
  await commitAs(source, 'Ed', { g: 'again' });

  expect(await bringIn(source, '/both', '--no-merge')).toMatchObject({ exit: 4, code: 'IMPORT_TARGET_NOT_EMPTY' });
  const { proposalId, ...first } = await bringIn(source, '/both');
  expect(first).toMatchObject({ exit: 3, imported: false });
  await review(server, await proposalOf(server, proposalId), 'lead');
  await untilState(server, proposalId, 'integrated');
  expect(await read(server, '/both/long')).toBe(TEN_LINES.replace('line 0', 'here').replace('line 8', 'there'));
  expect(await apiBlame('/both/long')).toEqual(['1 Test Author', '2 Ann', '9 Di', '10 Ann']);
  expect((await gitBlame(await server.clone('/'), 'both/long')).slice(7)).toEqual(['Ann', 'Di', 'Ann']);

  await setPolicy(server, '/both', {});
  await commitAs(source, 'Di', { g: 'and again' });
  expect(await bringIn(source, '/both')).toMatchObject({ exit: 0, imported: true });
  await commitAs(source, 'Di', { long: 'rewritten' });
  expect(await bringIn(source, '/both')).toMatchObject({ exit: 4, code: 'CONFLICT' });
});

test('tags come too, and branches where they are on; the command lists what it leaves', async () => {
  const source = await newSource();
  await source.git('tag', '--annotate', '--message', 'First', 'v1', 'HEAD^2');
  await source.git('tag', 'HEAD-of-nothing', 'HEAD:f');
  for (const branch of ['release/1', 'work', 'master']) {
    await source.git('switch', '--create', branch, 'main');
    await source.commit({ [branch.slice(0, 4)]: branch });
    await source.git('tag', `on-${branch}`);
  }
  await source.git('switch', 'main');
  const { stdout } = await server.cli(['import', source.dir, '--at', '/refs']);
  expect(stdout).toMatch(
    /1 tag and 0 other branches[^]*No policy turns branches on.*\n {2}refs\/heads\/master\n[^]*no commit of main[^]*on-work/,
  );
  expect(await (await server.clone('/refs')).head('v1')).toBe(await source.head('v1'));

  const branches = { protected: ['release/*'] };
  await setPolicy(server, '/refs', { branches, approvals: { min: 1 } });
  const reasonFor = ({ left }, name: string) => left.find(({ ref }) => ref.endsWith(name))?.reason;
  const guarded = await bringIn(source, '/refs');
  expect(guarded).toMatchObject({ exit: 0, tags: 0, branches: 1 });
  expect(reasonFor(guarded, 'heads/release/1')).toMatch(/needs 1 approval/);
  expect(reasonFor(guarded, 'heads/master')).toMatch(/mistaken for main/);

  await setPolicy(server, '/refs', { branches });
  expect(await bringIn(source, '/refs')).toMatchObject({ tags: 1, branches: 1 });
  expect((await server.api('GET', '/branches?path=/refs')).body.items).toMatchObject([
    { name: 'release/1', protected: true, commit: await source.head('release/1') },
    { name: 'work', protected: false },
  ]);
  await source.git('tag', '--force', 'v1');
  await source.git('branch', '--force', 'work', 'main');
  const forced = await bringIn(source, '/refs');
  expect([reasonFor(forced, 'v1'), reasonFor(forced, 'heads/work')]).toEqual([
    expect.stringMatching(/another tag/),
    expect.stringMatching(/the source lacks/),
  ]);
  const byHand = await source.tryGit('push', server.gitUrl('/refs', 'dev'), 'main:refs/import/heads/mine');
  expect(byHand.stderr).toContain('ROLE_REQUIRED');
});

test('branches move with their directory, and a hotfix that waits for one lands', async () => {
  const clone = await server.seed('/cut/old', { f: '1' });
  await setPolicy(server, '/cut/old', { branches: { protected: ['release/*'] }, approvals: { min: 1 } });
  await clone.push('HEAD:refs/heads/release/1');
  const fix = await clone.commit({ f: 'fixed' });
  await clone.push('HEAD:refs/heads/parked');
  const id = Number(/proposal (\d+)/.exec((await clone.push('HEAD:refs/for/release/1')).stderr)[1]);
  await moved(server, '/cut/old', '/cut/new');

  expect((await clone.tryPush('HEAD:refs/heads/release/1')).refusal).toBe('POLICY_BLOCKED');
  await review(server, { id, head: fix }, 'lead');
  await untilState(server, id, 'integrated');
  expect((await server.api('GET', '/branches?path=/cut/new')).body.items).toMatchObject([
    { name: 'parked', commit: fix, owner: 'admin' },
    { name: 'release/1', commit: fix, protected: true },
  ]);
  expect(await read(server, '/cut/new/f')).toBe('1');
});

test('the API names the new place to whoever would commit, lease, tag or list branches at the old one', async () => {
  await server.seed('/left/old', { f: '1' });
  await moved(server, '/left/old', '/left/new');
  for (const answer of [
    commitByApi(server, '/left/old', { x: 'x' }),
    server.api('POST', '/leases', { scope: '/left/old/f', mode: 'exclusive', ttlSeconds: 60 }),
    server.api('POST', '/tags', { path: '/left/old', name: 'v1' }),
    server.api('GET', '/tags?path=/left/old'),
    server.api('GET', '/branches?path=/left/old'),
  ])
    expect(await codeOf(answer)).toBe('DIRECTORY_MOVED');
});

test('an old clone whose token comes from a credential helper pulls and pushes on, and is told the address', async () => {
  await server.seed('/helped/old', { f: '1' });
  const helper = `credential.helper=!printf 'username=git\\npassword=${server.secret()}\\n'; :`;
  const clone = await Clone.from(server.gitUrl('/helped/old', null), '--config', helper);
  await moved(server, '/helped/old', '/helped/new');
  await server.seed('/helped/new', { f: '2' });

  await clone.git('pull', '--ff-only');
  await clone.commit({ g: 'g' });

  expect((await clone.push()).stderr).toContain(`set-url origin ${server.gitUrl('/helped/new', null)}`);
  expect(await server.tip('/helped/new')).toBe(await clone.head());
});

test('a proposal from above that adds a file to a moved directory lands it there, under its policy', async () => {
  const clone = await server.seed('/outer', { 'old/f': '1', g: '1' }, 'dev');
  await setPolicy(server, '/outer/old', { approvals: { min: 1 } });
  const waiting = await commitAndPropose(clone, { 'old/f': '2', 'old/added': '1' });
  await moved(server, '/outer/old', '/outer/new');

  await until(async () => (await proposalOf(server, waiting.id)).missing[0]?.path === '/outer/new');
  await review(server, waiting, 'lead');
  await untilState(server, waiting.id, 'integrated');
  expect(await server.files('/outer')).toEqual(['g', 'new/added', 'new/f']);
});

test('a move needs consent before a token that follows it could read what the new place once held', async () => {
  const clone = await server.seed('/past', { 'from/f': '1', 'to/payroll': '1' });
  await server.tip('/past/to');
  await clone.commitAndPush({ to: null });
  await mint(server, 'follower', { paths: ['/past/from'], readPaths: ['/past/from'] });
  expect((await move(server, '/past/from', '/past/to')).body).toMatchObject({
    code: 'MOVE_WIDENS_ACCESS',
    detail: expect.stringContaining('token follower could read the earlier history of /past/to'),
  });
});

test("a roll-up lists each commit, and a token that reads only its Mono-Path fetches its trailers' ids, even after a move", async () => {
  const clone = await server.seed('/rolled/a', { f: '0' });
  const reader = await mint(server, 'reader', { paths: ['/rolled/a'], readPaths: ['/rolled/a'] });
  const other = await server.clone('/rolled/a');
  for (const [one, author] of [
    [clone, 'Ann'],
    [clone, 'Bob'],
    [other, 'Cy'],
    [other, 'Di'],
  ] as const)
    await commitAs(one, author, { [author]: 'x' });
  await clone.push();
  await other.push('HEAD:refs/for/main');
  const log = await (await server.clone('/')).git('log', '-2', '--format=%B');
  expect(log).toMatch(
    /By Cy \(Cy <Cy@example.com>\)\n +By Di \(Di[^]*By Ann \(Ann <Ann@example.com>\)\n +By Bob \(Bob/,
  );

  const large = Buffer.from('a large file');
  const lfs = (path: string, init: RequestInit = {}) =>
    fetch(
      `${server.url}${path}.git/info/lfs/objects/${createHash('sha256').update(large).digest('hex')}?size=${large.length}`,
      {
        ...init,
        headers: { Authorization: `Bearer ${reader.secret}`, Connection: 'close' },
      },
    );
  expect((await lfs('/rolled/a', { method: 'PUT', body: large })).ok).toBe(true);
  const ids = log.match(/\b[0-9a-f]{40}\b/g);
  expect(ids).toHaveLength(4);
  for (const step of [() => undefined, () => moved(server, '/rolled/a', '/rolled/b')]) {
    await step();
    for (const id of ids) await (await Clone.init(server.gitUrl('/rolled/a', reader))).git('fetch', 'origin', id);
  }
  expect(await (await lfs('/rolled/b')).text()).toBe('a large file');
});

test('a move made by hand, out from under a policy, warns its author and its reviewers', async () => {
  const files = (top: string, content: (name: string) => string) =>
    Object.fromEntries(['a', 'b', 'sub/c'].map((name) => [`${top}/${name}`, content(name)]));
  const clone = await server.seed('/hand', {
    ...files('auth', String),
    ...files('plain', (name) => `plain ${name}`),
    ...files('gone', (name) => `gone ${name}`),
  });
  await setPolicy(server, '/hand/auth', { approvals: { min: 1 } });
  for (const name of ['gone', 'lax']) await setPolicy(server, `/hand/${name}`, { maxChangedFiles: 10 });
  await clone.git('mv', 'plain', 'lax');
  await clone.commit({ gone: null, 'new/a': 'one file of three' });
  expect((await clone.push()).stderr).not.toContain('warning: this moves');
  await clone.git('mv', 'lax', 'free');
  await clone.commit({});
  expect((await clone.push()).stderr).toContain('trunkline move /hand/lax /hand/free');

  await clone.git('mv', 'auth', 'identity');
  const { id, stderr } = await commitAndPropose(clone, { 'identity/a': 'edited on the way' });
  const advice = 'trunkline move /hand/auth /hand/identity';
  expect(stderr).toContain(advice);
  expect((await server.cli(['proposal', 'show', String(id)], { as: 'lead' })).stdout).toContain(advice);
  await expectWhole(server);
});
