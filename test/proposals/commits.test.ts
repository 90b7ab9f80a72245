import { until, useServer } from '../support';
import { fsckRoot } from '../trunk/support';
import { commitAndPropose, commitByApi, integrate, pair, read, TEN_LINES } from './support';

const server = useServer({ tokens: { other: {}, narrow: { paths: ['/scoped/docs'] } } });

const refused = (status: number, code: string, detail = '') => ({
  status,
  body: { code, detail: expect.stringContaining(detail) },
});
const revert = (id: string, as = 'admin', body = {}) => server.api('POST', `/operations/${id}/revert`, body, { as });

describe('a commit by the API', () => {
  test('creates a directory, then writes, keeps modes and deletes, in the name of its author', async () => {
    const bytes = Buffer.from([0, 255, 13, 10]);
    const files = [
      { path: 'bin/run', content: 'one', executable: true },
      { path: 'data', content: bytes.toString('base64'), encoding: 'base64' },
      { path: 'old/文 a', content: '' },
      { path: '.gitattributes', content: '\ufeff* text\r\n' },
    ];
    expect(await commitByApi(server, '/api/new', {}, { files })).toMatchObject({ status: 200 });
    const message = 'Subject\r\n\r\nBody\r\n';
    const { body } = await commitByApi(server, '/api/new', { 'bin/run': 'two', old: null }, { message });

    const clone = await server.clone('/api/new');
    expect(body).toMatchObject({ landedCommit: await clone.head(), rootCommit: await server.tip('/') });
    expect(await clone.git('log', '-1', '--format=%an|%B')).toBe('Test Author|Subject\n\nBody');
    expect(await clone.lines('ls-tree', '-r', '--format=%(objectmode) %(objectsize) %(path)', 'HEAD')).toEqual([
      '100644 11 .gitattributes',
      '100755 3 bin/run',
      '100644 4 data',
    ]);
    expect((await clone.run(['cat-file', 'blob', 'HEAD:data'])).bytes).toEqual(bytes);
  });

  test.each([
    ['the directory', '/base/own', (path) => server.tip(path)],
    ['a listing', '/base/tree', async (path) => (await server.api('GET', `/tree?path=${path}`)).body.commit],
    ['a log', '/base/log', async (path) => (await server.api('GET', `/log?path=${path}`)).body.items[0].id],
  ])('is merged from a base that %s gave, or conflicts', async (_, path, baseOf) => {
    await commitByApi(server, '/base', { [`${path.slice(6)}/file`]: TEN_LINES });
    const base = await baseOf(path);
    await commitByApi(server, path, { file: TEN_LINES.replace('line 0', 'theirs') });

    const merged = await commitByApi(server, path, { file: TEN_LINES.replace('line 9', 'mine') }, { base });
    const clashed = await commitByApi(server, path, { file: TEN_LINES.replace('line 0', 'mine') }, { base });

    expect([merged, clashed]).toMatchObject([{ status: 200 }, refused(409, 'CONFLICT', 'file')]);
    expect(await read(server, `${path}/file`)).toBe(TEN_LINES.replace('line 0', 'theirs').replace('line 9', 'mine'));
  });

  test('can create a directory from a listing of the root, and build on a draft', async () => {
    const { commit } = (await server.api('GET', '/tree')).body;
    const draft = await commitByApi(server, '/fresh', { a: 'x' }, { base: commit, draft: true });
    expect(draft).toMatchObject({ status: 202, body: { state: 'open' } });

    const { body } = await commitByApi(server, '/fresh', { b: 'x' }, { base: draft.body.head });
    expect(body).toMatchObject({ id: draft.body.id, state: 'integrated' });
    expect(await server.files('/fresh')).toEqual(['a', 'b']);
  });

  test('lands for each of eight callers that create one directory at once', async () => {
    const names = [...'abcdefgh'];
    const answers = await Promise.all(names.map((name) => commitByApi(server, '/race', { [name]: 'x' })));

    expect(answers.map(({ body }) => body.state ?? body.code)).toEqual(names.map(() => 'integrated'));
    expect(await server.files('/race')).toEqual(names);
  });

  test('that is wrong is refused with its cause, and moves nothing', async () => {
    await commitByApi(server, '/wrong', { file: 'x', 'dir/file': 'x' });
    const root = await server.tip('/');
    const one = (file: object) => ({ files: [{ path: 'new', content: 'x', ...file }] });

    for (const [more, code, detail] of [
      [one({ path: '../up' }), 'INVALID_PATH', '..'],
      [one({ path: '.git/config' }), 'INVALID_PATH', '.git'],
      [one({ path: '' }), 'INVALID_REQUEST', 'name a file'],
      [one({ path: 'file/below' }), 'INVALID_FILE', 'file is not a directory'],
      [one({ path: 'dir' }), 'INVALID_FILE', 'dir is a directory'],
      [one({ content: undefined, delete: true }), 'INVALID_FILE', 'does not exist'],
      [one({ delete: true }), 'INVALID_REQUEST', 'either content or delete'],
      [one({ content: 'not base64!', encoding: 'base64' }), 'INVALID_REQUEST', 'base64'],
      [{ files: [...one({}).files, ...one({ path: 'new/x' }).files] }, 'INVALID_FILE', 'more than once'],
      [{ files: [] }, 'INVALID_REQUEST', 'files'],
      [{ author: { name: 'a\nparent 0', email: 'a' } }, 'INVALID_REQUEST', 'author.name'],
      [{ message: ' ' }, 'INVALID_REQUEST', 'message'],
      [{ base: '1'.repeat(40) }, 'UNKNOWN_BASE', '1111'],
    ] as const) {
      expect(await commitByApi(server, '/wrong', { new: 'x' }, more)).toMatchObject(refused(400, code, detail));
    }
    expect(await commitByApi(server, '/wrong/file', { new: 'x' })).toMatchObject(refused(409, 'PATH_IS_FILE'));
    expect(await server.tip('/')).toBe(root);
  });

  test("may be made above a token's paths, if every file is inside them", async () => {
    const commit = (files) => commitByApi(server, '/', files, { as: 'narrow' });

    expect(await commit({ 'scoped/docs/a': 'x', 'scoped/docs2': 'x' })).toMatchObject(refused(403, 'OUT_OF_SCOPE'));
    expect(await commit({ 'scoped/docs/b': 'x' })).toMatchObject({ status: 200 });
    expect(await server.files('/scoped')).toEqual(['docs/b']);
  });
});

describe('an idempotency key', () => {
  test('gives a repeat the first result, and another request 409, while the first runs and after', async () => {
    const commit = (content: string, as = 'admin') => commitByApi(server, '/keyed', { a: content }, { key: 'k', as });
    server.failpoints.arm('publish.verified', 'hold');
    const first = commit('one');
    await server.failpoints.reached('publish.verified');
    const joined = commit('one');

    expect(await commit('two')).toMatchObject(refused(409, 'IDEMPOTENCY_KEY_REUSED'));
    server.failpoints.release('publish.verified');
    const { body } = await first;
    expect((await joined).body).toEqual(body);
    expect(await commit('theirs', 'other')).toMatchObject({ status: 200 });
    expect(await commit('one')).toMatchObject({ status: 200, body });
    expect(await commit('two')).toMatchObject(refused(409, 'IDEMPOTENCY_KEY_REUSED'));
    expect(await read(server, '/keyed/a')).toBe('theirs');
  });

  test('recovers an integration whose answer was lost, and cannot be used for another', async () => {
    const draft = async (name: string) => (await commitByApi(server, '/lost', { [name]: 'x' }, { draft: true })).body;
    await commitByApi(server, '/lost', { base: 'x' });
    const [one, other] = [await draft('a'), await draft('b')];
    const headers = { 'Idempotency-Key': 'lost', Authorization: `Bearer ${server.secret()}` };
    const keyed = ({ id }) => server.api('POST', `/proposals/${id}/integrate`, {}, { headers });
    const caller = new AbortController();
    server.failpoints.arm('integrate.before', 'hold');
    const request = { method: 'POST', body: '{}', headers, signal: caller.signal };
    const lost = fetch(`${server.url}/api/v1/proposals/${one.id}/integrate`, request);
    await server.failpoints.reached('integrate.before');
    caller.abort();
    await expect(lost).rejects.toThrow('aborted');

    expect(await keyed(other)).toMatchObject(refused(409, 'IDEMPOTENCY_KEY_REUSED'));
    server.failpoints.release('integrate.before');
    await until(() => read(server, '/lost/a'));
    const landed = { landedCommit: one.head, rootCommit: await server.tip('/') };
    expect([(await keyed(one)).body, (await integrate(server, one.id)).body]).toMatchObject([landed, landed]);
    expect(await server.tip('/')).toBe(landed.rootCommit);
  });
});

describe('a revert', () => {
  test('undoes a whole squash, keeps what came later, and can be reverted', async () => {
    const [clone] = await pair(server, '/undo');
    await clone.commit({ added: 'x' });
    await clone.commit({ 'shared.txt': TEN_LINES.replace('line 0', 'bad') });
    const { operationId } = await clone.push();
    await commitByApi(server, '/undo', { 'shared.txt': TEN_LINES.replace('line 0', 'bad').replace('line 9', 'later') });

    const { body } = await revert(operationId);
    expect(await server.files('/undo')).toEqual(['shared.txt']);
    expect(await read(server, '/undo/shared.txt')).toBe(TEN_LINES.replace('line 9', 'later'));
    await revert(body.operationId);
    expect(await server.files('/undo')).toEqual(['added', 'shared.txt']);
  });

  test("takes either of a merged proposal's operations, from its owner and no stranger", async () => {
    const [first, second] = await pair(server, '/merged');
    await first.commitAndPush({ theirs: 'x' });
    for (const which of [0, 1]) {
      const { operationIds } = await commitAndPropose(second, { [`mine${which}`]: 'x' });

      expect(await revert(operationIds[which], 'narrow')).toMatchObject({ status: 403 });
      expect(await revert(operationIds[which], 'other')).toMatchObject({ status: 200 });
      expect(await server.files('/merged')).toEqual(['shared.txt', 'theirs']);
    }
  });

  test('of a creation removes the directory', async () => {
    const { body } = await commitByApi(server, '/created/dir', { a: 'x' });
    await revert(body.operationId);

    expect(await server.api('GET', '/tree?path=/created')).toMatchObject({ status: 404 });
  });

  test('conflicts with a later change to the same lines, and is refused for what never landed', async () => {
    await commitByApi(server, '/stuck', { a: 'one' });
    const { body } = await commitByApi(server, '/stuck', { a: 'two' });
    await commitByApi(server, '/stuck', { a: 'three' });

    const conflicted = await revert(body.operationId);
    expect(conflicted).toMatchObject(refused(409, 'CONFLICT', 'in a.'));
    expect(await revert(conflicted.body.operationId)).toMatchObject(refused(409, 'NOT_REVERTIBLE'));
    expect(await revert('0'.repeat(20))).toMatchObject({ status: 404 });
    expect(await read(server, '/stuck/a')).toBe('three');
  });
});

test('after all that, the monorepo is whole', async () => {
  await fsckRoot(server);
  expect((await server.api('POST', '/verify')).body).toMatchObject({ ok: true, problems: [] });
});
