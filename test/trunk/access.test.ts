import { Clone, useServer } from '../support';
import { get, Pack, post, pushBody } from './wire';

const READ = '/project/foo.git/info/refs?service=git-upload-pack';
const WRITE = '/project/foo.git/info/refs?service=git-receive-pack';
const NO_TOKEN = { Authorization: '' };

describe('with tokens', () => {
  const server = useServer({ tokens: { foo: { paths: ['/project/foo'] }, reviewer: { roles: ['review'] } } });
  const bearer = (name: string) => ({ Authorization: `Bearer ${server.secret(name)}` });

  test.each(['', 'Bearer wrong', 'Basic !!!', `Basic ${btoa('admin:')}`, 'Digest x'])(
    'the Authorization header "%s" gets 401 and a challenge',
    async (Authorization) => {
      for (const answer of [
        await get(server, READ, { Authorization }),
        await get(server, WRITE, { Authorization }),
        await post(server, '/project/foo.git/git-upload-pack', '0000', { Authorization }),
        await post(server, '/project/foo.git/git-receive-pack', '0000', { Authorization }),
      ]) {
        expect(answer).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Basic realm="Trunkline"' } });
      }
    },
  );

  test('the token is the requester, whoever the commit claims to be from', async () => {
    const clone = await server.clone('/project/foo/deep', 'foo');
    await clone.git('commit', '--allow-empty', '-m', 'Pretend', '--author=admin <admin@example.com>');
    const { operationId } = await clone.push();
    const rows = await server.sql('SELECT requester FROM queue WHERE operation_id = $1', [operationId]);
    expect(rows).toEqual([{ requester: 'foo' }]);
    expect(server.main.output).not.toContain(server.secret('foo'));
  });

  test.each([
    ['foo', '/project/foobar', 'OUT_OF_SCOPE'],
    ['foo', '/project', 'OUT_OF_SCOPE'],
    ['reviewer', '/project/foo', 'ROLE_REQUIRED'],
  ])('%s reads %s, and may not push to it', async (token, path, code) => {
    const before = await (await server.seed(path, { a: path })).head();
    const clone = await server.clone(path, token);
    await clone.commit({ a: 'mine' });
    expect(await clone.tryPush()).toMatchObject({ refusal: code, operationIds: [] });
    expect(await server.tip(path)).toBe(before);
  });

  test('a push that skips the advertisement is checked all the same', async () => {
    const pack = new Pack();
    const body = pushBody({ to: pack.commit(pack.oneFile('x')), pack });
    expect((await post(server, '/project/foobar/git-receive-pack', body, bearer('foo'))).status).toBe(403);
  });

  test('a browser cannot write from another site with a password that it remembers', async () => {
    const answer = await post(server, '/a.git/git-receive-pack', '0000', { 'Sec-Fetch-Site': 'cross-site' });
    expect(answer).toMatchObject({ status: 403, refusal: 'FOREIGN_ORIGIN' });
  });
});

describe('with anonymousRead', () => {
  const server = useServer({ settings: { auth: { anonymousRead: true } } });

  test('anyone clones, but a push still needs a token, and a wrong one is still wrong', async () => {
    const commit = await (await server.seed('/project/foo', { a: 'a' })).head();
    expect(await (await server.clone('/project/foo', null)).head()).toBe(commit);
    expect((await get(server, WRITE, NO_TOKEN)).status).toBe(401);
    expect((await get(server, READ, { Authorization: 'Bearer wrong' })).status).toBe(401);
  });
});

describe('with --auth none', () => {
  const server = useServer({ settings: { auth: { mode: 'none' } } });

  test('it warns, and anyone pushes', async () => {
    expect(server.main.output).toContain('anyone on this machine can read, push and administer');
    const clone = await Clone.init(server.gitUrl('/open', null));
    expect(await clone.commitAndPush({ a: 'a' })).toBe(await server.tip('/open'));
  });

  test.each([
    [{ Host: 'example.com' }, 403],
    [{ Host: '127.0.0.1.example.com:7420' }, 403],
    [{ Host: 'example.com', Origin: 'http://example.com' }, 403],
    [{ Origin: 'https://example.com' }, 403],
    [{ Origin: 'null' }, 403],
    [{ Host: 'localhost:7420', Origin: 'http://localhost:3000' }, 403],
    [{ Host: 'localhost:7420', Origin: 'http://localhost:7420' }, 200],
    [{ Host: '[::1]:7420' }, 200],
  ])('a request with %j gets %i', async (headers, status) => {
    for (const path of [WRITE, '/api/v1/signing-key']) {
      expect((await get(server, path, { ...NO_TOKEN, ...headers })).status).toBe(status);
    }
  });
});
