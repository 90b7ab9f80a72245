import { z } from 'zod';
import { ROUTES, type RouteContract } from '../../core/api';
import { RULES } from '../api/access-rules';
import { drained, Stream } from '../events/support';
import { until, useServer } from '../support';
import { get, pkt, post } from '../trunk/wire';
import { hiddenIds, MARK, NOTHING, plant, type Things } from './marks';
import { bearer, lfsCall } from './support';

const server = useServer({ tokens: { guest: { readPaths: ['/open'], roles: ['admin'] } } });
const keyOf = ({ method, path }) => `${method} ${path}`;

let planted: Awaited<ReturnType<typeof plant>>;
/** All that the guest has been told. It is searched at the end, since the guest's own landings make more root commits. */
const heard: { about: string; text: string }[] = [];

beforeAll(async () => {
  planted = await plant(server);
  heard.push(...planted.said.map((text) => ({ about: 'git push', text })));
});

/** What to put in a parameter of a query or a body, by its name. */
function valuesFor(key: string, { path, file, commit, blob, ids }: Things): unknown[] {
  if (['path', 'prefix', 'scope', 'directory'].includes(key)) return [path, file];
  if (['rev', 'from', 'to', 'commit', 'base', 'head', 'since'].includes(key)) return [commit, ...ids.commits];
  if (key === 'cursor') return [commit, `${commit}-0`, `${commit}-${commit}-0`];
  return { blob: [blob], proposal: ids.proposals, replyTo: ids.comments, fence: ids.leases }[key] ?? [];
}

interface Request {
  url: string;
  body?: object;
  /** The one value that it takes from the things. An answer may repeat it. */
  value: string;
}

const keysOf = (schema) => (schema instanceof z.ZodObject ? Object.keys(schema.shape) : []);

/** A request to the route for each place in it where one of these things fits. The rest of it is about the guest's own. */
function requestsTo(route: RouteContract, things: Things): Request[] {
  const { own } = planted;
  const [, collection] = /(\w+)\/:\w+/.exec(route.path) ?? [];
  const rule = JSON.parse(JSON.stringify(RULES[keyOf(route)]).replaceAll('/app', '/open'));
  const usual = {
    ...(keysOf(route.query).includes('path') && { path: /blob|blame/.test(route.path) ? own.file : own.path }),
    ...(keysOf(route.query).includes('q') && { q: 'text' }),
    ...(keysOf(route.query).includes('patch') && { patch: 'true' }),
    ...Object.fromEntries(new URLSearchParams(rule.query)),
  };
  const request = (value, query = {}, body = {}, id = own.ids[collection]?.[0] ?? 'none'): Request => ({
    url: `${route.path.replace(/:\w+/, id)}?${new URLSearchParams({ ...usual, ...query })}`,
    body: route.body && { ...rule.body, ...body },
    value: String(value),
  });
  const atRoot = things === own && 'path' in usual ? [request('', { path: '/' })] : [];
  return [
    ...(things === own ? [request('')] : []),
    ...(things.ids[collection] ?? []).map((id) => request(id, {}, {}, id)),
    ...keysOf(route.query).flatMap((key) => valuesFor(key, things).map((value) => request(value, { [key]: value }))),
    ...keysOf(route.body).flatMap((key) => valuesFor(key, things).map((value) => request(value, {}, { [key]: value }))),
    ...atRoot,
  ];
}

async function send(route: RouteContract, { url, body, value }: Request, as = 'guest') {
  const answer = await server.api(route.method, url, body, { as });
  const text = JSON.stringify([answer.body, ...answer.headers]);
  // Short values are numbers, which are no marks.
  return {
    url,
    status: answer.status,
    code: answer.body.code,
    text: value.length > 8 ? text.replaceAll(value, '') : text,
  };
}

/** Reads come first, so that they find everything as it was planted. The stream and the rotation have their own tests. */
const WALKED = ROUTES.filter((route) => !['GET /events', 'POST /tokens/:name/rotate'].includes(keyOf(route))).sort(
  (a, b) => Number(a.method !== 'GET') - Number(b.method !== 'GET'),
);

test("a full token's answers have the marks, so the walk would see them", async () => {
  const marked = [];
  for (const route of WALKED.filter(({ method, scope }) => method === 'GET' && scope === 'filtered')) {
    const requests = [...requestsTo(route, planted.hidden).slice(0, 3), ...requestsTo(route, planted.own).slice(0, 1)];
    for (const request of requests)
      if ((await send(route, request, 'admin')).text.includes(MARK)) marked.push(route.path);
  }
  expect(marked).toEqual(
    expect.arrayContaining(['/tree', '/blob', '/search', '/proposals/:id', '/runs/:id/log', '/policies']),
  );
});

test.each(WALKED)('$method $path treats what is hidden as what does not exist', async (route) => {
  const ask = async (things: Things) => {
    const answers = [];
    for (const request of requestsTo(route, things)) answers.push(await send(route, request));
    heard.push(...answers.map(({ url, text }) => ({ about: `${route.method} ${url}`, text })));
    return answers;
  };
  const { own, hidden } = planted;
  const padded = Object.entries(hidden.ids).map(([name, ids]) => [
    name,
    ids.map(() => NOTHING.ids[name]?.[0] ?? 'nothing'),
  ]);
  const outcomes = (answers) => answers.map(({ status, code }) => `${status} ${code}`);

  const [ofHidden, ofNothing] = [await ask(hidden), await ask({ ...NOTHING, ids: Object.fromEntries(padded) })];
  const ofOwn = await ask(own);

  // A write that is accepted changes what the next one finds.
  const refused = (answers) => outcomes(answers).filter((outcome) => route.method === 'GET' || /^40[34]/.test(outcome));
  expect(refused(ofHidden)).toEqual(refused(ofNothing));
  const statuses = [...ofHidden, ...ofOwn].map(({ status }) => status);
  expect(statuses.filter((status) => status >= 500)).toEqual([]);
  if (route.scope === 'root') expect(new Set(outcomes([...ofHidden, ...ofOwn]))).toEqual(new Set(['403 OUT_OF_SCOPE']));
  else if (route.method === 'GET' && route.path !== '/runs/:id/log') expect(statuses).toContain(200);
});

test('the stream has the events of its own directories', async () => {
  await server.api('POST', '/leases', { scope: '/open/last', mode: 'soft', ttlSeconds: 9 });
  await drained(server);
  const stream = await Stream.open(server, '?after=0', bearer(server, 'guest'));
  await until(() => stream.text.includes('/open/last'));
  stream.response.destroy();
  heard.push({ about: 'the stream', text: stream.text });

  const types = stream.events.map(({ type }) => type);
  expect(types).toEqual(expect.arrayContaining(['repo.push', 'proposal.blocked', 'proposal.rejected', 'run.failed']));
});

test('Git and LFS list the refs and locks of its own directories', async () => {
  const headers = bearer(server, 'guest');
  for (const path of ['/open', '/open/used', '/open/attested', '/open/guarded']) {
    const answers = [
      await get(server, `${path}.git/info/refs?service=git-upload-pack`, headers),
      await get(server, `${path}.git/info/refs?service=git-receive-pack`, headers),
      await post(server, `${path}.git/git-upload-pack`, `${pkt('command=ls-refs')}0000`, {
        ...headers,
        'Git-Protocol': 'version=2',
      }),
      await lfsCall(server, 'guest', path, 'GET', 'locks'),
      await lfsCall(server, 'guest', path, 'POST', 'locks/verify', '{}'),
    ];
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
    heard.push(...answers.map(({ body }) => ({ about: path, text: body })));
  }
  heard.push({ about: 'unlock', text: (await lfsCall(server, 'guest', '/open', 'POST', 'locks/1/unlock', '{}')).body });
  for (const probe of ['/metrics', '/readyz']) heard.push({ about: probe, text: (await get(server, probe)).body });
});

test('no answer had a marked name or text, or a hidden id', async () => {
  const marks = new RegExp([MARK, ...(await hiddenIds(server))].join('|'));
  const found = heard.flatMap(({ about, text }) => {
    const at = text.search(marks);
    return at < 0 ? [] : [`${about}: ${text.slice(Math.max(0, at - 80), at + 60)}`];
  });

  expect(heard.length).toBeGreaterThan(500);
  expect(found).toEqual([]);
});
