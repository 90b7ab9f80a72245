import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { useServer } from '../support';

const server = useServer({ tokens: { agent: { roles: ['push'] } } });
const get = async (path: string) => (await server.api('GET', path)).body;
const numbered = (count: number, word = 'line') =>
  Array.from({ length: count }, (_, index) => `${word} ${index + 1}\n`).join('');

test('lines come byte for byte, from small files and large ones', async () => {
  await server.seed('/lines', { small: 'a\r\nb\r\nc', large: numbered(500_000), empty: '', binary: 'a\0\n' });
  const read = async (file: string, lines: string) => {
    const { body, headers } = await server.api('GET', `/blob?path=/lines/${file}&lines=${lines}`);
    return body.code ?? [body, Number(headers.get('Trunkline-Lines'))];
  };
  expect(await read('small', '2')).toEqual(['b\r\n', 3]);
  expect(await read('small', '2-')).toEqual(['b\r\nc', 3]);
  expect(await read('small', '4-9')).toEqual(['', 3]);
  expect(await read('empty', '1-')).toEqual(['', 0]);
  expect(await read('large', '1-20000')).toEqual([numbered(20_000), 500_000]);
  expect(await read('large', '499999-')).toEqual(['line 499999\nline 500000\n', 500_000]);
  expect(await read('large', '1-')).toBe('READ_TOO_COSTLY');
  expect(await read('binary', '1')).toBe('NOT_TEXT');
  for (const wrong of ['0', '3-2', 'x']) expect(await read('small', wrong)).toBe('INVALID_REQUEST');
});

test('blame leads to the operation, the token and the proposal that landed each line', async () => {
  const clone = await server.clone('/blame');
  await clone.commit({ file: numbered(5), empty: '' }, 'First');
  const { operationId } = await clone.push();
  const theirs = await server.clone('/blame', 'agent');
  await theirs.commit({ file: numbered(5).replace('line 3', 'third') }, 'Second');
  await theirs.push('HEAD:refs/for/main');
  const [proposal] = (await get('/proposals')).items;

  const first = { subject: 'First', operationId, requester: 'admin', proposalId: null };
  const second = { first: 3, last: 3, operationId: proposal.operationId, requester: 'agent', proposalId: proposal.id };
  const page = await get('/blame?path=/blame/file&limit=2');
  expect(page.items).toMatchObject([{ first: 1, last: 2, ...first }, second]);
  expect(await get(`/blame?path=/blame/file&cursor=${page.next}`)).toMatchObject({
    items: [{ first: 4, last: 5, ...first }],
    next: null,
  });
  expect((await get(`/blame?path=/blame/file&lines=3&rev=${proposal.landedCommit}`)).items).toMatchObject([second]);
  expect((await get('/blame?path=/blame/empty')).items).toEqual([]);
});

test('a diff has the files, counts and hunks that git gives', async () => {
  const files = { edit: 'a\r\nb', gone: 'x\n', moved: numbered(20), run: 'go\n', image: '\0a' };
  const clone = await server.seed('/diff', files);
  const [from, before] = [await server.tip('/'), await clone.head()];
  chmodSync(join(clone.dir, 'run'), 0o755);
  const added = 'diff --git a/0000 b/0000\rdiff --git a/0001 b/0001\n';
  const edits = { edit: 'a\r\né', gone: null, moved: null, 'to/here': numbered(21), image: '\0b', new: added };
  const after = await clone.commitAndPush(edits, 'Change all');
  const hunks = async (...paths: string[]) =>
    /^@@[^]*/m.exec((await clone.run(['diff', '-M', before, after, '--', ...paths])).stdout)[0];

  const diff = await get(`/diff?from=${from}&patch=true`);
  expect(diff).toMatchObject({ from, to: await server.tip('/'), total: 6, next: null, cut: null });
  expect(diff.items).toMatchObject([
    { path: '/diff/edit', status: 'modified', additions: 1, deletions: 1, patch: await hunks('edit') },
    { path: '/diff/gone', status: 'deleted', deletions: 1, after: null, patch: await hunks('gone') },
    { path: '/diff/image', binary: true, patch: '' },
    { path: '/diff/new', status: 'added', before: null, patch: await hunks('new') },
    { path: '/diff/run', additions: 0, before: { mode: '100644' }, after: { mode: '100755' }, patch: '' },
    { path: '/diff/to/here', oldPath: '/diff/moved', status: 'renamed', patch: await hunks('moved', 'to') },
  ]);
  expect((await get(`/diff?path=/diff/edit&from=${before}&patch=true`)).items).toEqual([diff.items[0]]);
  for (const id of [after, diff.to]) {
    expect(await get(`/commits/${id}?patch=true`)).toMatchObject({
      commit: { id, subject: 'Change all' },
      requester: 'admin',
      items: diff.items,
    });
  }
  expect((await get(`/commits/${before}`)).items.map(({ status }) => status)).toEqual(Array(5).fill('added'));
  expect((await get(`/commits/${'1'.repeat(40)}`)).code).toBe('UNKNOWN_REVISION');

  const page = await get('/diff?limit=4');
  await clone.commitAndPush({ later: '1' });
  const rest = await get(`/diff?cursor=${page.next}`);
  expect([...page.items, ...rest.items]).toEqual(diff.items.map((item) => ({ ...item, patch: undefined })));
});

test('a huge patch is cut on a page of its own, and the files after it still come', async () => {
  const clone = await server.seed('/huge', { a: 'small\n', b: numbered(450_000, 'huge'), c: 'small\n' });
  const pages = [];
  for (let cursor = ''; cursor !== null;) {
    const { items, next } = await get(`/commits/${await clone.head()}?patch=true${cursor && `&cursor=${cursor}`}`);
    pages.push(items.map(({ path, additions, truncated, patch }) => [path, additions, truncated, patch.at(-1)]));
    cursor = next;
  }
  expect(pages).toEqual([
    [['/huge/a', 1, undefined, '\n']],
    [['/huge/b', 450_000, true, '\n']],
    [['/huge/c', 1, undefined, '\n']],
  ]);
});
