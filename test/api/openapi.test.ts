import { realpathSync } from 'node:fs';
import Ajv from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import { ROUTES } from '../../core/api';
import { run, scratch, useServer } from '../support';
import { checked, offer, TOKENS } from '../trains/support';
import { COMMIT, RULES } from './access-rules';

const server = useServer({ tokens: TOKENS, settings: { worktrees: { roots: [realpathSync(scratch('root'))] } } });
let document;
beforeAll(async () => (document = (await server.api('GET', '/openapi.json')).body));

/** The document lets answers gain fields. This makes one that it does not name an error. */
const closed = (schema: object) =>
  JSON.parse(JSON.stringify(schema), (_, part) =>
    part?.type === 'object' && part.properties ? { additionalProperties: false, ...part } : part,
  );

test('the document is valid OpenAPI, with an id for each operation', async () => {
  // The validator is an ES module, which Jest cannot load.
  const script = `import { Validator } from '@seriousme/openapi-schema-validator';
    import { json } from 'node:stream/consumers';
    console.log(JSON.stringify(await new Validator().validate(await json(process.stdin))));`;
  const input = JSON.stringify(document);
  const { stdout } = await run(process.execPath, ['--input-type=module', '-e', script], { cwd: __dirname, input });
  expect(JSON.parse(stdout)).toEqual({ valid: true });

  const ids = Object.values(document.paths).flatMap((methods) => Object.values(methods).map((one) => one.operationId));
  expect(new Set(ids.filter((id) => /^\w+$/.test(id))).size).toBe(ROUTES.length);
  expect(document.paths['/commits'].post).toMatchObject({
    operationId: 'postCommits',
    requestBody: { required: true },
  });
  expect(document.paths['/proposals/{id}/integrate'].post.requestBody.required).toBe(false);
});

test('the answers of every route fit the document, whether they succeed or refuse', async () => {
  await server.seed('/app', { a: '1\n' });
  await (await checked(server, '/checked')).claim(0);
  await offer(server, '/checked', 'change');
  const draft = (await server.api('POST', '/commits', { ...COMMIT, draft: true }, { as: 'dev' })).body;
  const [operation] = (await server.api('GET', '/operations?kind=push')).body.items;
  const worktree = (await server.api('POST', '/worktrees', { name: 'first', path: '/app' })).body;
  const ids = {
    worktrees: worktree.id,
    proposals: draft.id,
    operations: operation.id,
    commits: await server.tip('/'),
    tokens: 'another',
    tags: 'v2',
  };
  const queries = {
    '/blob': '?path=/app/a',
    '/blame': '?path=/app/a',
    '/search': '?q=1&context=1',
    '/diff': '?patch=true',
    '/policies/history': '?path=/checked',
  };
  const ajv = addFormats(new Ajv({ strict: false }));
  const succeeded = new Set();

  // Those left out never end, speak another protocol, or would stop the landings that the others need.
  const routes = ROUTES.filter(({ path }) => !['/events', '/mcp', '/queue/pause'].includes(path));
  const reads = routes.filter(({ method }) => method === 'GET');
  // These end what the others act on.
  const last = routes.filter(({ path }) => /\/(close|archive)$/.test(path));
  for (const { method, path } of [...reads, ...routes.filter((route) => !last.includes(route)), ...last]) {
    const { query = queries[path] ?? '', body: usual } = RULES[`${method} ${path}`];
    const body = usual && 'head' in usual ? { ...usual, head: draft.head } : usual;
    const url = path.replace(/(\w+)\/:\w+/, (_, collection) => `${collection}/${ids[collection] ?? 1}`) + query;
    for (const as of [null, 'dev', 'admin']) {
      const answer = await server.api(method, url, body, { as });
      const listed = document.paths[path.replace(/:(\w+)/g, '{$1}')][method.toLowerCase()].responses[answer.status];
      const { content } = listed?.$ref ? document.components.responses.problem : (listed ?? {});
      const media = content?.[answer.headers.get('content-type').split(';')[0]];
      const errors = media?.schema && !ajv.validate(closed(media.schema), answer.body) ? ajv.errors : [];
      const seen = { method, url, status: answer.status };
      expect({ ...seen, isListed: Boolean(media), errors }).toEqual({ ...seen, isListed: true, errors: [] });
      if (answer.status < 300) succeeded.add(`${method} ${path}`);
    }
  }
  expect(succeeded.size).toBeGreaterThan(routes.length / 2);
});
