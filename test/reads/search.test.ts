import fc from 'fast-check';
import { GrepParser } from '../../git/grep';
import { useServer, type Clone } from '../support';

const server = useServer();
const get = async (route: string, query: string | Record<string, string>) =>
  (await server.api('GET', `${route}?${new URLSearchParams(query)}`)).body;
const search = (query: Record<string, string>) => get('/search', { path: '/src', ...query });
const places = ({ items }) => items.map(({ path, line }) => `${path}:${line}`);
let clone: Clone;

beforeAll(async () => {
  clone = await server.seed('/src', {
    'a.ts': 'one\nneedle 1\nneedle 22\nfour\nfive\nsix\nNEEDLE\n',
    'deep/b.c': 'a.c (needle)\r\nÉté\r\n',
    'deep/odd\n:name.h': '--needle',
    'vendor/c.ts': 'needle\n',
    binary: 'needle\0',
    long: `${'x'.repeat(200_000)}haystack${'y'.repeat(200_000)}\n`,
    backtrack: `${'a'.repeat(60)}!b\n`,
  });
});

test('a search finds what git grep finds, in pages from one commit', async () => {
  const expected = (await clone.git('grep', '-zIn', 'needle')).match(/[^\0]+\0\d+\0.*\r?\n?/g);
  let page = await search({ q: 'needle', limit: '2' });
  expect(page).toMatchObject({ commit: await server.tip('/'), cut: null });
  await server.seed('/src/0', { first: 'needle' });
  const found = [...page.items];
  while (page.next) found.push(...(page = await search({ q: 'needle', limit: '2', cursor: page.next })).items);
  expect(found.map(({ path, line, text }) => `${path}\0${line}\0${text}`)).toEqual(
    expected.map((line) => `/src/${line.trimEnd()}`),
  );
  await clone.git('pull');
  await clone.commitAndPush({ '0': null });
});

test('text is exact unless it is a pattern, in any language and with any line ends', async () => {
  expect(places(await search({ q: '--needle' }))).toEqual(['/src/deep/odd\n:name.h:1']);
  expect(places(await search({ q: 'n.edle' }))).toEqual([]);
  expect(places(await search({ q: 'needle \\d{2}', regex: 'true' }))).toEqual(['/src/a.ts:3']);
  expect(places(await search({ q: '^.t.$', regex: 'true' }))).toEqual(['/src/deep/b.c:2']);
  expect(places(await search({ q: 'éTÉ', ignoreCase: 'true' }))).toEqual(['/src/deep/b.c:2']);
  expect(places(await search({ q: 'needle', ignoreCase: 'true', path: '/src/a.ts' }))).toHaveLength(3);
});

test.each([
  ['glob=*.ts', ['a.ts', 'vendor/c.ts']],
  ['glob=*.ts&glob=!vendor', ['a.ts']],
  ['glob=/*.ts', ['a.ts']],
  ['glob=/src/vendor/*', ['vendor/c.ts']],
  ['glob=deep/*.{c,ts}', ['deep/b.c']],
  ['glob=!*.ts&glob=!*.h', ['deep/b.c']],
])('%s picks its files', async (globs, files) => {
  const { items } = await get('/search', `q=needle&path=/src&${globs}`);
  expect([...new Set(items.map(({ path }) => path.slice('/src/'.length)))]).toEqual(files);
});

test('each match has its own context, even at the end of a page', async () => {
  const first = await search({ q: 'needle', context: '2', limit: '1' });
  expect(first.items).toMatchObject([{ line: 2, before: ['one'], after: ['needle 22', 'four'] }]);
  expect((await search({ q: 'needle', context: '2', limit: '2', cursor: first.next })).items).toMatchObject([
    { line: 3, before: ['one', 'needle 1'], after: ['four', 'five'] },
    { path: '/src/deep/b.c', before: [], after: ['Été'] },
  ]);
});

test('a long line is cut to the part around its match', async () => {
  const text = `${'x'.repeat(100)}haystack${'y'.repeat(392)}`;
  expect((await search({ q: 'haystack' })).items).toEqual([{ path: '/src/long', line: 1, text, truncated: true }]);
});

test.each([
  [{ q: 'a(', regex: 'true' }, 'INVALID_REQUEST', /missing closing parenthesis/],
  [{ q: '^(a+)+b', regex: 'true' }, 'READ_TOO_COSTLY', /pattern is too costly/],
  [{ q: 'a\nb' }, 'INVALID_REQUEST', /one line/],
  [{ q: 'a', glob: '../*' }, 'INVALID_REQUEST', /glob/],
  [{ q: 'a', glob: '{a,b}'.repeat(30) }, 'INVALID_REQUEST', /up to 100/],
  [{ q: 'a', path: '/nowhere' }, 'NOT_FOUND', /nowhere/],
  [{ q: 'a', proposal: '99' }, 'NOT_FOUND', /proposal 99/],
  [{ q: 'a', proposal: '1', rev: 'v1' }, 'INVALID_REQUEST', /not both/],
])('%j is refused with its cause', async (query, code, detail) => {
  expect(await search(query)).toMatchObject({ code, detail: expect.stringMatching(detail) });
});

test("a proposal's files are read by their paths from the root", async () => {
  await server.seed('/team/other', { note: 'marker on main\n' });
  const own = await server.seed('/team/app', { file: 'old\n' });
  const head = await own.commit({ file: 'marker proposed\n' }, 'Propose');
  await own.push('HEAD:refs/for/main', '-o', 'draft');
  const proposal = String((await get('/proposals', {})).items[0].id);

  expect(await get('/blob', { path: '/team/app/file', proposal })).toBe('marker proposed\n');
  expect(await get('/blob', { path: '/team/other/note', proposal })).toBe('marker on main\n');
  expect(await get('/tree', { path: '/team', proposal })).toMatchObject({
    commit: head,
    items: [{ id: await own.head('HEAD^{tree}') }, { name: 'other' }],
  });
  expect(places(await get('/search', { q: 'marker', proposal }))).toEqual(['/team/app/file:1', '/team/other/note:1']);
  expect((await get('/log', { proposal })).items[0].id).toBe(head);
  expect((await get('/blame', { path: '/team/app/file', proposal })).items).toMatchObject([{ commit: head }]);
  const items = [{ path: '/team/app/file', patch: '@@ -1 +1 @@\n-old\n+marker proposed\n' }];
  expect(await get('/diff', { proposal, patch: 'true' })).toMatchObject({ to: head, items });
  expect(await get(`/commits/${head}`, { proposal, patch: 'true' })).toMatchObject({ operationId: null, items });
  expect((await get('/diff', { proposal, path: '/team/other' })).items).toEqual([]);
  expect((await get('/diff', { proposal, since: '1' })).items).toEqual([]);
});

test('the command prints as grep does, and in a clone searches its directory', async () => {
  const { stdout } = await server.cli(['search', 'needle 22', '-C', '1'], { cwd: clone.dir });
  expect(stdout).toBe('/src/a.ts-2-needle 1\n/src/a.ts:3:needle 22\n/src/a.ts-4-four\n');
});

test("git's output parses the same however it is split", () => {
  const id = 'a'.repeat(40);
  const output = Buffer.from(
    [
      `${id}:a\nb`,
      '1',
      `123\n${id}:a\nb`,
      '2',
      '301',
      `${'x'.repeat(300)}hit${'y'.repeat(300)}\n--\n${id}:c`,
      '9',
      '\n',
    ].join('\0'),
  );
  fc.assert(
    fc.property(fc.array(fc.nat(output.length), { maxLength: 200, size: 'max' }), (cuts) => {
      const parser = new GrepParser(200);
      const ends = [...cuts.sort((a, b) => a - b), output.length];
      expect(ends.flatMap((end, index) => [...parser.parse(output.subarray(ends[index - 1] ?? 0, end))])).toEqual([
        { path: 'a\nb', line: 1, isMatch: false, text: '123', truncated: false },
        { path: 'a\nb', line: 2, isMatch: true, text: `${'x'.repeat(100)}hit${'y'.repeat(97)}`, truncated: true },
        { path: 'c', line: 9, isMatch: false, text: '', truncated: false },
      ]);
    }),
    { seed: 1 },
  );
});
