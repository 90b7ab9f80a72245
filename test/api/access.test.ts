import { realpathSync } from 'node:fs';
import { ROLES } from '../../core/access';
import { ROUTES } from '../../core/api';
import { scratch, until, useServer } from '../support';
import { checked, offer } from '../trains/support';
import { COMMIT, LEASE, RULES } from './access-rules';

const server = useServer({
  settings: { worktrees: { roots: [realpathSync(scratch('root'))] } },
  tokens: {
    ...Object.fromEntries(ROLES.map((role) => [role, { roles: [role] }])),
    roleless: { roles: [] },
    outsider: { roles: ['admin'], paths: ['/ap', '/application'] },
  },
});
const keyOf = ({ method, path }) => `${method} ${path}`;
/** What stands for the parameter after each collection's name. All of it belongs to `admin`, at /app. */
const existing: Record<string, string> = { tokens: 'minted', tags: 'v1', webhooks: 'receiver' };

beforeAll(async () => {
  const make = async (path, body) => {
    const answer = await server.api('POST', path, body);
    if (answer.status >= 300) throw new Error(JSON.stringify(answer.body));
    return answer.body.id;
  };
  const clone = await server.clone('/app');
  await clone.commit({ a: '1' });
  existing.operations = (await clone.push()).operationId;
  await make('/tokens', { name: 'minted', paths: ['/app'] });
  await make('/tags', { name: 'v1', path: '/app' });
  existing.proposals = await make('/commits', { ...COMMIT, draft: true });
  existing.comments = await make(`/proposals/${existing.proposals}/comments`, { body: 'Why?' });
  existing.leases = await make('/leases', LEASE);
  existing.worktrees = await make('/worktrees', { name: 'task', path: '/app' });
  // One run is under way, and another waits to be claimed.
  const runner = await checked(server, '/app/tested', {}, { jobs: 2 });
  for (const change of ['a', 'b']) await offer(server, '/app/tested', change, 'admin');
  existing.runs = (await runner.take()).id;
  await until(async () => (await server.api('GET', '/runs')).body.items.length === 2);
});

function call(route, as) {
  const { query = '', body } = RULES[keyOf(route)];
  const path = route.path.replace(/(\w+)\/:\w+/, (_, collection) => `${collection}/${existing[collection]}`);
  return server.api(route.method, `${path}${query}`, body, { as });
}

test('every route has a rule here, and every rule a route', () => {
  expect(Object.keys(RULES).sort()).toEqual(ROUTES.map(keyOf).sort());
});

test('the OpenAPI document has every route, with a summary and its parameters', async () => {
  const { paths } = (await server.api('GET', '/openapi.json')).body;
  for (const { method, path } of ROUTES) {
    const { summary, parameters } = paths[path.replace(/:(\w+)/g, '{$1}')][method.toLowerCase()];
    expect(summary).toMatch(/^[A-Z]\w+ /);
    const named = parameters.filter((parameter) => parameter.in === 'path').map(({ name }) => `:${name}`);
    expect(named).toEqual(path.match(/:\w+/g) ?? []);
  }
});

describe.each(ROUTES.filter((route) => RULES[keyOf(route)]))('$method $path', (route) => {
  const { needs, status = 200, outsiderGets } = RULES[keyOf(route)];
  if (needs === 'nothing') {
    test('answers with no token', async () => expect((await call(route, null)).status).toBe(status));
    return;
  }

  test('refuses a missing or wrong token', async () => {
    for (const as of [null, { secret: 'wrong' }]) {
      const { status, headers } = await call(route, as);
      expect([status, headers.has('WWW-Authenticate')]).toEqual([401, true]);
    }
  });

  if (needs !== 'a token') {
    test('refuses the wrong roles', async () => {
      for (const as of ['roleless', ...ROLES.filter((role) => role !== 'admin' && !needs.includes(role))]) {
        expect({ as, ...(await call(route, as)) }).toMatchObject({ as, status: 403, body: { code: 'ROLE_REQUIRED' } });
      }
    });
  }

  if (outsiderGets) {
    test('gives an admin of other paths nothing', async () => {
      expect(await call(route, 'outsider')).toMatchObject({ status: 200, body: outsiderGets });
    });
  } else if (route.method !== 'GET' && !RULES[keyOf(route)].onlyRelays) {
    test('refuses an admin of other paths', async () => {
      expect(await call(route, 'outsider')).toMatchObject({
        status: 403,
        body: { code: expect.stringMatching(/^(OUT_OF_SCOPE|NOT_OWNER)$/) },
      });
    });
  }
});
