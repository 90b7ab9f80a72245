import * as fs from 'node:fs';
import * as isomorphicGit from 'isomorphic-git';
import http from 'isomorphic-git/http/node';
import { Clone, noise, scratch, useServer } from '../support';
import { fsckRoot, manyCommits } from './support';
import { get, Pack, rawPush, WHO } from './wire';

const server = useServer();
const latin1 = (text: string) => Buffer.from(text, 'latin1');
const TRACE = { env: { GIT_TRACE_CURL: '1', GIT_TRACE_CURL_NO_DATA: '1' } };

afterEach(() => fsckRoot(server));

describe.each(['0', '2'])('protocol version %s', (version) => {
  const clone = (path: string, ...flags: string[]) =>
    server.clone(path, 'admin', '--config', `protocol.version=${version}`, ...flags);

  test('fetches with 60 unpushed commits, in gzipped rounds', async () => {
    const other = await server.seed(`/behind${version}`, { a: '0' });
    const behind = await clone(`/behind${version}`);
    await manyCommits(behind, 60);
    const tip = await other.commitAndPush({ a: '1' });
    expect((await behind.run(['fetch'], TRACE)).stderr).toContain('Content-Encoding: gzip');
    expect(await behind.head('origin/main')).toBe(tip);
  });

  test('a shallow clone pushes, deepens and becomes whole', async () => {
    const path = `/shallow${version}`;
    const full = await server.seed(path, { a: '0' });
    expect(await (await clone(path, '--depth=1')).head()).toBe(await full.head());
    for (const a of ['1', '2', '3']) await full.commitAndPush({ a });

    const [pusher, reader] = [await clone(path, '--depth=1'), await clone(path, '--depth=1')];
    const lengths = [];
    for (const flag of ['--depth=1', '--deepen=2', '--unshallow']) {
      await reader.git('fetch', flag);
      lengths.push(await reader.git('rev-list', '--count', 'HEAD'));
    }
    expect(lengths).toEqual(['1', '3', '4']);
    expect(await pusher.commitAndPush({ a: 'shallow' })).toBe(await server.tip(path));
  });

  test('a partial clone fetches files as it needs them, and pushes', async () => {
    const path = `/partial${version}`;
    await server.seed(path, { 'wanted/a': 'a', 'other/b': path });
    const partial = await clone(path, '--filter=blob:none', '--sparse');
    await partial.git('sparse-checkout', 'add', 'wanted');
    await partial.commitAndPush({ 'wanted/a': 'changed' });
    expect(await partial.git('rev-list', '--objects', '--missing=print', 'HEAD')).toMatch(/^\?/m);
    expect(await server.files(path)).toEqual(['other/b', 'wanted/a']);
  });

  test('an unknown commit is an error that says so', async () => {
    const reader = await clone(`/partial${version}`);
    expect((await reader.tryGit('fetch', 'origin', 'ab'.repeat(20))).stderr).toContain('not our ref');
    expect(server.main.output).not.toContain('a request failed');
  });
});

test.each([0, 120])('a thin pack lands, with %i other files in it', async (others) => {
  const long = noise(20_000).toString('hex').replace(/.{40}/g, '$&\n');
  const clone = await server.seed(`/thin${others}`, { long });
  const more = Object.fromEntries(Array.from({ length: others }, (_, index) => [`f${index}`, `${index}`]));
  await clone.commit({ long: `${long}one more\n`, ...more });
  expect((await clone.push(undefined, '--progress')).stderr).toContain('(delta 1)');
  expect(await (await server.clone(`/thin${others}`)).git('show', 'HEAD:long')).toBe(`${long}one more`);
});

test('a new directory is sorted among its siblings as Git sorts it', async () => {
  await server.seed('/sorted', { 'config.txt': 'x', config0: 'x' });
  await server.seed('/sorted/config', { a: 'x' });
  const names = await (await server.clone('/sorted')).lines('ls-tree', '--name-only', 'HEAD');
  expect(names).toEqual(['config.txt', 'config', 'config0']);
});

test('a Latin-1 message reads rightly in the root, alone and within a squash', async () => {
  const clone = await server.clone('/latin');
  const commit = (message: string) =>
    clone.run(['-c', 'i18n.commitEncoding=ISO-8859-1', 'commit', '--all', '--file=-'], { input: latin1(message) });
  clone.write({ a: '0' });
  await clone.git('add', 'a');
  await commit('Café');
  await clone.push();
  await clone.commit({ a: '1' }, '文档');
  clone.write({ a: '2' });
  await commit('Crème');
  await clone.push();

  const [rollUp, single] = (await (await server.clone('/')).git('log', '-2', '-z', '--format=%B')).split('\0');
  expect(single).toBe('Café\n');
  expect(rollUp).toContain('    Crème (Test Author');
  expect(await (await server.clone('/latin')).git('log', '-1', '--format=%B')).toMatch(/文档[^]*Crème/);
});

test('a name that is not UTF-8 clones back, and is not mistaken for the directory that it decodes to', async () => {
  const pack = new Pack();
  const tree = (content: string) =>
    pack.tree(['40000', 'caf\xe9', pack.oneFile(content, 'caf\xe9')], ['40000', 'caf\xef\xbf\xbd', pack.oneFile('')]);
  const from = pack.commit(tree('one'));
  await rawPush(server, '/bytes', { to: from, pack });
  const lookalike = await server.tip('/bytes/caf\ufffd');
  expect((await rawPush(server, '/bytes', { from, to: pack.commit(tree('two'), [from]), pack })).ok).toBe(true);

  const { dir } = await server.clone('/');
  expect(fs.readFileSync(Buffer.concat([Buffer.from(dir), latin1('/bytes/caf\xe9/caf\xe9')]), 'utf8')).toBe('two');
  expect(await server.tip('/bytes/caf\ufffd')).toBe(lookalike);
});

test.each(['a b', '100%', '文档', '*', ':(top)x', '--all', "it's", 'info/refs', 'repo.git'])(
  'the directory %s is a view of its own',
  async (name) => {
    await server.seed('/names', { [`${name}/first`]: name });
    const clone = await server.seed(`/names/${name}`, { second: name });
    expect(await clone.lines('log', '--format=%s')).toEqual(['Change second', `Change ${name}/first`]);
    expect(await (await server.clone('/')).head(`HEAD:names/${name}`)).toBe(await clone.head('HEAD^{tree}'));
  },
);

test.each([
  ['gpgsig', '-----BEGIN PGP SIGNATURE-----\n \n AAAA\n -----END PGP SIGNATURE-----'],
  ['mergetag', `object ${'ab'.repeat(20)}\n type commit\n tag v1\n tagger ${WHO}\n \n encoding AAAA`],
])('a %s header is kept byte for byte, and does not leak into the root', async (header, value) => {
  const pack = new Pack();
  const to = pack.commit(pack.oneFile(header), [], { headers: `${header} ${value}\n` });
  await rawPush(server, `/${header}`, { to, pack });
  expect(await (await server.clone(`/${header}`)).head()).toBe(to);
  const rollUp = await (await server.clone('/')).git('cat-file', 'commit', 'HEAD');
  expect(rollUp.match(/^\w+/gm)).toEqual(['tree', 'parent', 'author', 'committer', 'gpgsig', 'Change']);
  expect(rollUp).not.toMatch(/ AAAA$/m);
});

test('a trailing or doubled slash, or no .git, names the same view', async () => {
  const clone = await server.seed('/url/forms', { a: 'a' });
  const base = server.gitUrl('/').replace('/.git', '');
  const tips = (...paths: string[]) => Promise.all(paths.map((path) => clone.git('ls-remote', base + path, 'main')));
  const forms = await tips('/url/forms', '/url/forms/', '//url//forms.git/', '/url/forms/.git');
  expect(forms).toEqual(Array(4).fill(`${await clone.head()}\trefs/heads/main`));
  expect(await tips('', '/')).toEqual(await tips('/.git', '/.git'));
});

test.each(['..', '.', '.GIT', 'git~1', '.git.', '.gitmodules'])('%s is refused in a URL and a tree', async (name) => {
  const answer = await get(server, `/a/${name}/b.git/info/refs?service=git-receive-pack`);
  expect(answer).toMatchObject({ status: 400, refusal: 'INVALID_PATH' });
  const pack = new Pack();
  const to = pack.commit(pack.tree(['40000', name, pack.oneFile('x')]));
  expect((await rawPush(server, '/reserved', { to, pack })).refusal).toBe('BAD_PACK');
});

test('isomorphic-git clones, pushes, creates a directory and reads a refusal', async () => {
  await server.seed('/iso', { 'lib/a': 'a' });
  const onAuth = () => ({ username: 'git', password: server.secret() });
  async function cloneAndCommit(path: string) {
    const repo = { fs, http, onAuth, dir: scratch('iso'), url: server.gitUrl(path, null) };
    await isomorphicGit.init({ ...repo, defaultBranch: 'main' });
    await isomorphicGit.clone(repo);
    new Clone(repo.dir).write({ b: path });
    await isomorphicGit.add({ ...repo, filepath: 'b' });
    const author = { name: 'Test Author', email: 'author@example.com' };
    return { repo, commit: await isomorphicGit.commit({ ...repo, author, message: 'Add b' }) };
  }
  for (const path of ['/iso/lib', '/iso/new']) {
    const { repo, commit } = await cloneAndCommit(path);
    expect(await isomorphicGit.push(repo)).toMatchObject({ ok: true });
    expect(await server.tip(path)).toBe(commit);
    await expect(isomorphicGit.push({ ...repo, remoteRef: 'dev' })).rejects.toThrow('BRANCH_REFUSED');
  }
  expect(await server.files('/iso')).toEqual(['lib/a', 'lib/b', 'new/b']);
});

// Last, since every later check of the root would clone these bytes again.
test.each([2, 6])('%i MB of random bytes go in chunks, and the probe before them starts nothing', async (size) => {
  const clone = await server.clone(`/random${size}`);
  const commit = await clone.commit({ large: noise(size * 1e6) });
  expect((await clone.run(['push'], TRACE)).stderr).toMatch(/Content-Length: 4\s[^]*Transfer-Encoding: chunked/);
  expect(await server.sql('SELECT state FROM operations WHERE path = $1', [`/random${size}`])).toEqual([
    { state: 'done' },
  ]);
  expect(await (await server.clone(`/random${size}`)).head()).toBe(commit);
});
