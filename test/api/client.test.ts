import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import Koa from 'koa';
import { z } from 'zod';
import { textOf, Trunkline } from '../../client';
import { openApiDocument } from '../../gateway/api/openapi';
import { apiRouter } from '../../gateway/api/router';
import { answerProblems } from '../../gateway/problem';

const common = { summary: 'Try it', access: 'public' };
const ROUTES = [
  {
    ...common,
    method: 'PATCH',
    path: '/notes/:name',
    query: z.object({ tag: z.array(z.string()).optional(), loud: z.stringbool().optional() }),
    body: z.strictObject({ status: z.int() }),
    statuses: [200, 201],
    response: z.object({ name: z.string(), tag: z.array(z.string()).optional(), loud: z.boolean().optional() }),
  },
  { ...common, method: 'PUT', path: '/bytes', body: 'application/octet-stream', response: 'text/plain' },
  {
    ...common,
    method: 'GET',
    path: '/numbers',
    query: z.object({ cursor: z.coerce.number().default(0) }),
    response: z.object({ items: z.array(z.int()), next: z.string().nullable() }),
  },
];
const HANDLERS = {
  'PATCH /notes/:name'({ ctx, params, query, body }) {
    ctx.status = body.status;
    return { ...params, ...query, unlisted: true };
  },
  'PUT /bytes': ({ body }) => body.toString('hex'),
  'GET /numbers': ({ query: { cursor } }) => ({ items: [cursor], next: cursor < 2 ? String(cursor + 1) : null }),
};

let server, client;

beforeAll(async () => {
  const gateway = { repo: { settings: { limits: { bodyBytes: 64 } } } };
  const app = new Koa().use(answerProblems({ error() {} })).use(apiRouter(gateway, ROUTES, HANDLERS).routes());
  server = createServer(app.callback());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  client = new Trunkline({ url: `http://127.0.0.1:${server.address().port}` });
});

afterAll(() => {
  server.closeAllConnections();
  server.close();
});

test('parameters arrive as they were given, and an answer holds only what its contract names', async () => {
  const [params, query] = [{ name: 'a/b c?%é' }, { tag: ['x&y', 'z'], loud: false }];
  const answer = await client.call('PATCH /notes/:name', { params, query, body: { status: 201 } });
  expect(answer).toEqual({ ...params, ...query });
});

test('a status that the contract does not list is a fault', async () => {
  const answer = client.call('PATCH /notes/:name', { params: { name: 'a' }, body: { status: 202 } });
  await expect(answer).rejects.toMatchObject({ refusal: { code: 'INTERNAL_ERROR' } });
});

test('a raw body arrives byte for byte, up to the limit', async () => {
  let text = '';
  for await (const piece of textOf(await client.open('PUT /bytes', { body: Uint8Array.of(0, 255, 10) }))) text += piece;
  expect(text).toBe('00ff0a');
  await expect(client.open('PUT /bytes', { body: new Uint8Array(65) })).rejects.toMatchObject({
    refusal: { code: 'BODY_TOO_LARGE' },
    document: { status: 413 },
  });
});

test('a list is read to its last page', async () => {
  expect(await client.all('GET /numbers')).toEqual([0, 1, 2]);
});

test("an error that is not Trunkline's says so", async () => {
  await expect(client.call('GET /elsewhere')).rejects.toThrow('answered 404, and not as Trunkline would');
});

test('the OpenAPI document has every status of success, and raw bodies', () => {
  const { paths } = openApiDocument(ROUTES);
  expect(Object.keys(paths['/notes/{name}'].patch.responses)).toEqual([
    '200',
    '201',
    '400',
    '401',
    '403',
    '500',
    '503',
    'default',
  ]);
  expect(paths['/bytes'].put.requestBody).toEqual({ required: true, content: { 'application/octet-stream': {} } });
});

test('the command line starts with no package loaded but commander', () => {
  const script = "require('./dist/cli/program'); console.log(Object.keys(require.cache).join('\\n'))";
  const loaded = execFileSync(process.execPath, ['-e', script], { cwd: join(__dirname, '../..'), encoding: 'utf8' });
  expect(new Set(loaded.match(/(?<=node_modules\/)[^/]+/g))).toEqual(new Set(['commander']));
});
