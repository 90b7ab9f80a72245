import { contentOf, TRACK, useGitLfs } from '../lfs/support';
import { commitAndPropose, commitByApi, propose } from '../proposals/support';
import { Clone, noise, run, useServer } from '../support';
import { Pack, rawPush } from '../trunk/wire';

useGitLfs();
const server = useServer();

const warningsIn = (output: string) => output.match(/warning: .*\S/g) ?? [];

describe('LFS rules above a clone', () => {
  beforeAll(() => server.seed('/p', { '.gitattributes': `${TRACK['.gitattributes']}/art/raw/*.psd filter=lfs\n` }));

  test('a file that should be in LFS is refused, and the commands that are printed mend it', async () => {
    const content = noise(5000);
    const art = await server.clone('/p/art');
    await art.commit({ 'n.bin': content, "raw/it's small.psd": 'small', 'plain.txt': 'plain' });

    const refused = await art.tryPush();
    expect(refused).toMatchObject({
      refusal: 'LFS_REQUIRED',
      stderr: expect.stringContaining("n.bin, raw/it's small.psd."),
    });
    expect((await propose(art)).refusal).toBe('LFS_REQUIRED');
    const commands = [...refused.stderr.matchAll(/^remote: +(git .*)/gm)].map(([, command]) => command);
    expect(await run('sh', ['-ec', commands.join('\n')], { cwd: art.dir })).toMatchObject({ ok: true });
    expect(warningsIn((await art.push()).stderr)).toEqual([]);

    const parent = await server.clone('/p');
    expect(contentOf(parent, 'art/n.bin').equals(content)).toBe(true);
    await parent.git('add', '--renormalize', '.');
    expect(await parent.git('status', '--porcelain')).toBe('');
  });

  test('each part of a stack is held to them, since it can land alone', async () => {
    const clone = await server.seed('/p/stack', { a: '' });
    await clone.commit({ 'n.bin': 'whole' });
    await clone.commit({ 'n.bin': null, b: '' });
    expect((await clone.tryPush('HEAD:refs/for/main', '-o', 'stack')).refusal).toBe('LFS_REQUIRED');
  });

  test('a commit with no clone is held to them too', async () => {
    expect((await commitByApi(server, '/p/api', { 'n.bin': 'whole' })).body.code).toBe('LFS_REQUIRED');
  });

  test('an empty file, and one that the clone exempts, are not refused', async () => {
    const clone = await server.clone('/p/exempt');
    await clone.commit({ 'empty.bin': '', '.gitattributes': 'small.bin !filter\n', 'small.bin': 'whole' });
    expect(warningsIn((await clone.push()).stderr)).toEqual([]);
  });

  test('a whole file under a rule that the pusher can see, or in an import, lands with a warning', async () => {
    const source = await Clone.init();
    await source.commit({ 'old.bin': 'whole' });
    const imported = await server.cli(['import', source.dir, '--at', '/p/old']);
    expect([imported.code, ...warningsIn(imported.stderr)]).toEqual([
      0,
      expect.stringContaining('whole: old.bin (*.bin)'),
    ]);

    const pack = new Pack();
    const tree = pack.tree(
      ['100644', '.gitattributes', pack.add('blob', '*.bin filter=lfs')],
      ['100644', 'n.bin', pack.add('blob', 'whole')],
    );
    const pushed = await rawPush(server, '/own-rule', { to: pack.commit(tree), pack });
    expect([pushed.ok, ...warningsIn(pushed.body)]).toEqual([true, expect.stringContaining('whole: n.bin (*.bin)')]);
  });
});

test('a new file that a .gitignore above would have ignored lands with a warning, once', async () => {
  await server.seed('/app', { '.gitignore': '.env\r\nbuild/\r\n*.log\r\n' });
  const clone = await server.clone('/app/api');
  clone.write({ '.gitignore': '!kept.log\nforced.log\n', 'forced.log': '' });
  await clone.git('add', '--force', 'forced.log');
  await clone.commit({ '.env': 'SECRET=1', 'build/out.js': '', 'kept.log': '', 'index.js': '' });

  expect(warningsIn((await clone.push()).stderr)).toEqual([
    'warning: a .gitignore above /app/api ignores these new files: .env (.env), build/out.js (build/)',
  ]);
  const { ok, stderr } = await commitAndPropose(clone, { '.env': 'SECRET=2', 'run.log': '' });
  expect([ok, ...warningsIn(stderr)]).toEqual([true, expect.stringMatching(/new files: run.log \(\*.log\)$/)]);
});

test('CRLF in a file that a rule above calls text gets a warning', async () => {
  await server.seed('/text', { '.gitattributes': '* text=auto\n*.sh text eol=lf\n' });
  const clone = await server.clone('/text/tools');
  await clone.commit({ 'crlf.sh': 'a\r\n', 'lf.sh': 'a\n', 'crlf.txt': 'a\r\n' });
  expect(warningsIn((await clone.push()).stderr)).toEqual([expect.stringMatching(/have CRLF: crlf.sh \(\*.sh\)$/)]);

  const parent = await server.clone('/text');
  parent.write({ 'tools/crlf.sh': 'a\r\n', 'tools/crlf.txt': 'a\r\n' });
  expect(await parent.git('status', '--porcelain')).toBe(' M tools/crlf.sh');
});

test('names that differ only in case or Unicode form get a warning, as they come', async () => {
  const clone = await server.seed('/case/docs', { 'README.md': '', 'caf\u00e9/a': '' });
  await clone.commit({ 'Readme.md': '', 'cafe\u0301/a': '', 'other.md': '' });
  expect(warningsIn((await clone.push()).stderr)).toEqual([
    expect.stringMatching(/: Readme.md \(README.md\), cafe\u0301 \(caf\u00e9\)$/),
  ]);
  await clone.commit({ 'Readme.md': 'edited', 'other.md': null, 'OTHER.md': '' });
  expect(warningsIn((await clone.push()).stderr)).toEqual([]);

  const twin = await server.clone('/case/Docs');
  await twin.commit({ a: '' });
  expect(warningsIn((await twin.push()).stderr)).toEqual([expect.stringMatching(/: Docs \(docs\)$/)]);
});

describe('names that Linux cannot hold', () => {
  /** Pushes one entry, below the directories that its other names make. */
  function push(path: string, names: string[], { ref = 'refs/heads/main', mode = '100644', content = '' } = {}) {
    const pack = new Pack();
    const leaf = pack.tree([mode, names.at(-1), pack.add('blob', content)]);
    const tree = names.slice(0, -1).reduceRight((id, name) => pack.tree(['40000', name, id]), leaf);
    return rawPush(server, path, { to: pack.commit(tree), pack, ref });
  }
  const deep = (last: number) => [...Array(16).fill('d'.repeat(250)), 'f'.repeat(last)];

  test('are refused, however they come', async () => {
    const long = 'n'.repeat(256);
    const answers = [
      await push('/long', [long]),
      await push('/long', [long, 'a']),
      await push(`/${long}`, ['a']),
      await push('/long', deep(75)),
      await push('/long', ['link'], { mode: '120000' }),
      await push('/long', [long], { ref: 'refs/for/main' }),
      await push('/long', [long], { ref: 'refs/import/main' }),
      await push('/long', ['link'], { ref: 'refs/import/main', mode: '120000', content: 'x'.repeat(4096) }),
      await push('/third-party/long', [long]),
    ];
    expect(answers.map(({ refusal }) => refusal)).toEqual(answers.map(() => 'NAME_TOO_LONG'));
    expect((await commitByApi(server, '/long', { ['é'.repeat(128)]: '' })).body.code).toBe('NAME_TOO_LONG');
  });

  test('the longest that it can hold land, and check out', async () => {
    expect(await push('/fits/name', ['n'.repeat(255)])).toMatchObject({ ok: true });
    expect(await push('/fits/path', deep(69))).toMatchObject({ ok: true });
    const root = await server.clone('/');
    const lengths = (await root.lines('ls-files', 'fits')).map((path) => path.length);
    expect([lengths, await root.git('status', '--porcelain', 'fits')]).toEqual([[265, 4095], '']);
    await root.git('rm', '-r', '--quiet', 'fits');
    expect(await commitAndPropose(root, {})).toMatchObject({ ok: true });
  });
});

test('an import with a submodule says what clones above it need, and that mends them', async () => {
  const [library, source] = [await Clone.init(), await Clone.init()];
  const submodule = (clone: Clone, ...args: string[]) =>
    clone.tryGit('-c', 'protocol.file.allow=always', 'submodule', ...args);
  await library.commit({ 'lib.c': 'code' });
  await submodule(source, 'add', library.dir, 'vendor/lib');
  await source.commit({});

  const { code, stderr } = await server.cli(['import', source.dir, '--at', '/tools/tool']);
  expect([code, ...warningsIn(stderr)]).toEqual([0, expect.stringMatching(/git submodule will fail .* vendor\/lib$/)]);

  const root = await server.clone('/');
  expect(await submodule(root, 'update', '--init')).toMatchObject({ ok: false });
  const mend = /In a clone of \/: (.*)URL/.exec(stderr)[1] + library.dir;
  await run('sh', ['-ec', mend], { cwd: root.dir });
  expect(await submodule(root, 'update', '--init')).toMatchObject({ ok: true });
  expect(contentOf(root, 'tools/tool/vendor/lib/lib.c').toString()).toBe('code');
});

describe('the work of these checks', () => {
  const NUMBERS = Array.from({ length: 990 }, (_, index) => String(index).padStart(3, '0'));
  beforeAll(() => server.seed('/wide', { ...TRACK, '.gitignore': '*.log\n/*/989/last\n' }));

  test('goes by trees: a million paths are all checked', async () => {
    const pack = new Pack();
    const blob = pack.add('blob', 'x');
    const files = pack.tree(...[...NUMBERS, 'last'].map((name): [string, string, string] => ['100644', name, blob]));
    const tree = pack.tree(...NUMBERS.map((name): [string, string, string] => ['40000', name, files]));

    const { ok, body } = await rawPush(server, '/wide/many', { to: pack.commit(tree), pack });
    expect([ok, ...warningsIn(body)]).toEqual([true, expect.stringMatching(/new files: 989\/last \(\S+\)$/)]);
  });

  test('has a bound, and says when it is reached', async () => {
    const clone = await server.clone('/wide/rules');
    await clone.commit({ '.gitignore': '# a long file\n'.repeat(100_000) });
    expect(warningsIn((await clone.push()).stderr)).toEqual([expect.stringContaining('too large to check')]);
  });
});
