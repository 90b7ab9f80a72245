import { chmodSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { replaceOnce } from '../../core/proposals/replace';
import { useServer } from '../support';

const server = useServer({ tokens: { ann: {}, bob: {}, docs: { paths: ['/scope/docs'] } } });
const author = { name: 'Test Author', email: 'author@example.com' };
const commit = async (path: string, files: object[], more = {}, as = 'ann') =>
  (await server.api('POST', '/commits', { path, message: 'Edit', author, files, ...more }, { as })).body;
const edit = (path: string, old: string, fresh: string) => ({ path, edits: [{ old, new: fresh }] });
const read = async (query: string) => (await server.api('GET', `/blob?path=${query}`)).body;
const LINES = 'one\ntwo\nthree\nfour\nfive\n';

test.each([
  ['a\r\nb\r\nc', 'a\nb', 'x\ny\nb', 'x\r\ny\r\nb\r\nc'],
  ['a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
  ['a\nb\r\nc\n', 'a\nb\nc\n', 'a\nb\nd\ne\n', 'a\nb\r\nd\ne\n'],
  ['a\r\nb\r\n', '\nb', '', 'a\r\n'],
  ['a\r\nb\r\n', 'a\r\n', 'a\n', 'a\nb\r\n'],
  ['a', 'a', '$& $1', '$& $1'],
  ['aaa', 'aa', 'b', 2],
  ['a\nb a\r\nb', 'a\nb', '', 2],
])('in %j, %j replaced by %j gives %j', (text, old, fresh, result) => {
  expect(replaceOnce(text, { old, new: fresh })).toBe(result);
});

test('an edit does to a CRLF file what it does to the same file with LF', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', '\n') });
  const crlf = (plain: string | number) => (typeof plain === 'string' ? plain.replaceAll('\n', '\r\n') : plain);
  fc.assert(
    fc.property(text, text, text, text, (before, old, after, fresh) => {
      fc.pre(old !== '');
      const [whole, replacement] = [`\n${before}${old}${after}`, { old, new: fresh }];
      expect(replaceOnce(crlf(whole) as string, replacement)).toBe(crlf(replaceOnce(whole, replacement)));
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("edits and renames keep a file's other bytes, its line ends and its mode", async () => {
  const clone = await server.clone('/bytes');
  const bytes = (middle: string) => Buffer.from(`\xef\xbb\xbfcaf\xe9\r\n${middle}\r\nend`, 'latin1');
  clone.write({ run: bytes('old'), 'dir/a': 'a', x: 'x', y: 'y' });
  chmodSync(join(clone.dir, 'run'), 0o755);
  symlinkSync('x', join(clone.dir, 'link'));
  await clone.commitAndPush({}, 'Add');
  const edits = [
    { old: 'old\nend', new: 'one\ntwo\nend' },
    { old: 'two', new: '2' },
  ];
  const moves = [
    ['dir', 'moved'],
    ['link', 'other'],
    ['x', 'y'],
    ['y', 'x'],
  ].map(([from, path]) => ({ from, path }));
  expect(await commit('/bytes', [{ path: 'bin/run', from: 'run', edits }, ...moves])).toMatchObject({
    state: 'integrated',
  });

  await clone.git('pull');
  expect(readFileSync(join(clone.dir, 'bin/run'))).toEqual(bytes('one\r\n2'));
  expect(await clone.git('ls-files', '--format=%(objectmode) %(path)')).toBe(
    '100755 bin/run\n100644 moved/a\n120000 other\n100644 x\n100644 y',
  );
  expect([await read('/bytes/x'), await read('/bytes/y')]).toEqual(['y', 'x']);
});

test('two agents that edit different lines from one base both land, and the same line conflicts', async () => {
  await server.seed('/both', { file: LINES.replaceAll('\n', '\r\n') });
  const base = await server.tip('/');
  const answers = await Promise.all([
    commit('/both', [edit('file', 'one', '1')], { base }),
    commit('/both', [edit('file', 'five', '5')], { base }, 'bob'),
  ]);
  expect(answers).toMatchObject([{ state: 'integrated' }, { state: 'integrated' }]);
  expect(await read('/both/file')).toBe('1\r\ntwo\r\nthree\r\nfour\r\n5\r\n');

  const { code, proposalId: proposal } = await commit('/both', [edit('file', 'five', 'V')], { base });
  expect(code).toBe('CONFLICT');
  const again = { proposal, replace: true, base: await server.tip('/') };
  expect(await commit('/both', [edit('file', '5', 'V')], again)).toMatchObject({ id: proposal, state: 'integrated' });
});

test('what cannot be done is refused with its cause', async () => {
  await server.seed('/wrong', { file: LINES, 'dir/a': 'a' });
  for (const [file, code, detail] of [
    [edit('file', 'six', ''), 'EDIT_MISMATCH', 'occurs 0 times in file'],
    [edit('file', 'o', ''), 'EDIT_MISMATCH', 'occurs 3 times in file, and must occur once. See lines 1, 2, 4.'],
    [edit('file', '  two\n  three', ''), 'EDIT_MISMATCH', 'other spaces or tabs, it is at line 2.'],
    [edit('file', 'one', 'one'), 'INVALID_REQUEST', 'the same'],
    [edit('file', '', 'a'), 'INVALID_REQUEST', 'old'],
    [edit('none', 'a', ''), 'INVALID_FILE', 'does not exist'],
    [edit('dir', 'a', ''), 'INVALID_FILE', 'not a plain file'],
    [{ path: 'dir/a', from: 'file' }, 'INVALID_FILE', 'exists already'],
    [{ path: 'new', from: '../other' }, 'INVALID_PATH', '..'],
    [{ ...edit('file', 'one', ''), content: '' }, 'INVALID_REQUEST', 'not both'],
  ] as const) {
    expect(await commit('/wrong', [file])).toMatchObject({ code, detail: expect.stringContaining(detail) });
  }
});

test("a rename cannot take a file from outside the token's paths", async () => {
  await server.seed('/scope', { code: 'x', 'docs/a': 'a' });
  expect((await commit('/scope', [{ path: 'docs/b', from: 'code' }], {}, 'docs')).code).toBe('OUT_OF_SCOPE');
});

test('only its owner adds to a proposal, and never over what it has not seen', async () => {
  await server.seed('/update', { a: LINES, b: LINES });
  const base = await server.tip('/');
  const { id: proposal } = await commit('/update', [edit('a', 'one', '1')], { base, draft: true });
  const more = { proposal, base, draft: true };
  expect((await commit('/update', [edit('b', 'one', '1')], more, 'bob')).code).toBe('NOT_OWNER');
  expect((await commit('/update', [{ path: 'a', content: 'stale' }], more)).code).toBe('HEAD_CHANGED');
  expect((await commit('/', [edit('update/b', 'one', '1')], more)).detail).toMatch('is at /update');
  expect(await commit('/update', [edit('b', 'one', '1')], more)).toMatchObject({ id: proposal, state: 'open' });

  const names = ['c', 'd', 'e', 'f'];
  const raced = await Promise.all(names.map((path) => commit('/update', [{ path, content: path }], more)));
  const added = names.filter((_, index) => raced[index].id === proposal);
  expect(raced.filter(({ code }) => code === 'HEAD_CHANGED')).toHaveLength(names.length - added.length);
  expect(await commit('/update', [edit('a', '1', 'I')], { proposal })).toMatchObject({ state: 'integrated' });
  expect(await server.files('/update')).toEqual(['a', 'b', ...added]);
  expect(await read('/update/b')).toMatch(/^1\n/);
});
