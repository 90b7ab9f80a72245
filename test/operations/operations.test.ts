import { until, useServer } from '../support';
import { holdRound, queuePush } from './support';

const server = useServer({ tokens: { ann: {}, bob: {}, elsewhere: { roles: ['admin'], paths: ['/elsewhere'] } } });
const ids = async (query) => (await server.api('GET', `/operations?${query}`)).body.items.map(({ id }) => id);

test('a landing is found by its id, its pushed tip and every commit that it made', async () => {
  const clone = await server.seed('/find/me', { a: '1' }, 'ann');
  await clone.commit({ b: '2' });
  const pushed = await clone.commit({ c: '3' });
  const { operationId } = await clone.push();
  const [landed, root] = [await server.tip('/find/me'), await server.tip('/')];

  expect((await server.api('GET', `/operations/${operationId}`)).body).toMatchObject({
    id: operationId,
    kind: 'push',
    state: 'done',
    path: '/find/me',
    requester: 'ann',
    landedCommit: landed,
    rootCommit: root,
    refusal: null,
  });
  for (const commit of [pushed, landed, root, root.slice(0, 8).toUpperCase()]) {
    expect(await ids(`commit=${commit}`)).toEqual([operationId]);
  }
  expect(await ids(`commit=${'1'.repeat(40)}`)).toEqual([]);
  expect((await server.cli(['op', 'find', 'HEAD'], { cwd: clone.dir })).stdout).toContain(operationId);
});

test('lists match whole path components, and page without a gap', async () => {
  const clone = await server.seed('/list/a_b', { a: '1' }, 'bob');
  await clone.commitAndPush({ a: '2' });
  await server.seed('/list/a_bc', { a: '1' });

  const all = await ids('path=/list');
  expect(all).toHaveLength(3);
  expect(await ids('path=list/a_b/')).toEqual(all.slice(1));
  expect(await ids('requester=bob&kind=push&state=done')).toEqual(all.slice(1));
  const { next } = (await server.api('GET', '/operations?path=/list&limit=2')).body;
  expect((await server.api('GET', `/operations?path=/list&cursor=${next}`)).body).toMatchObject({
    items: [{ id: all[2] }],
    next: null,
  });
});

test.each(['?state=lost', '?commit=xyz', '?path=/a/..', '?cursor=x', '?limit=0', '?kind=%00', '/%00'])(
  'GET /operations%s is a bad request',
  async (query) => expect((await server.api('GET', `/operations${query}`)).status).toBe(400),
);

test('a paused queue refuses a push, and a retry answers with the real outcome', async () => {
  const clone = await server.clone('/paused', 'ann');
  const commit = await clone.commit({ a: '1' });
  expect((await server.cli(['queue', 'pause'])).stdout).toContain('paused');
  const { operationId, refusal } = await clone.tryPush();
  expect(refusal).toBe('QUEUE_PAUSED');
  expect((await server.cli(['op', 'show', operationId])).stdout).toContain('An operator has paused the queue.');
  expect(await server.cli(['op', 'retry', operationId])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('QUEUE_PAUSED'),
  });

  expect((await server.api('POST', '/queue/resume')).body).toMatchObject({ paused: false, depth: 0 });
  const retry = () => server.api('POST', `/operations/${operationId}/retry`);
  const landed = { state: 'done', attempt: 3, requester: 'ann', landedCommit: commit };
  for (const { body } of [...(await Promise.all([retry(), retry()])), await retry()])
    expect(body).toMatchObject(landed);
  expect(await ids('path=/paused&state=failed')).toEqual([]);

  const { items } = (await server.api('GET', `/audit?operationId=${operationId}`)).body;
  expect(items.reverse().map(({ actor, action }) => `${actor} ${action}`)).toEqual([
    'ann push.failed',
    'admin push.retried',
    'ann push.failed',
    'admin push.retried',
    'ann push.done',
  ]);
});

test('a waiting push sees its place, and only its owner or an admin of its path can cancel it', async () => {
  const clone = await server.clone('/cancel', 'ann');
  const round = await holdRound(server, '/ahead');
  const { id, pushed } = await queuePush(server, '/cancel', clone);
  const { items } = (await server.api('GET', '/queue')).body;
  expect(items).toMatchObject([
    { position: 1, state: 'running', path: '/ahead' },
    { position: 2, state: 'queued', requester: 'ann' },
  ]);
  expect(await ids('state=queued')).toEqual([id]);
  expect((await server.cli(['queue', 'show'])).stdout).toMatch(new RegExp(`2 +${id} +push +queued`));
  await until(async () => (await server.api('GET', '/queue')).body.items[1].waitedSeconds > 2.5);

  const cancel = async (which, as) => (await server.api('POST', `/operations/${which}/cancel`, {}, { as })).body;
  expect(await cancel(id, 'bob')).toMatchObject({ status: 403, code: 'NOT_OWNER' });
  expect(await cancel(id, 'elsewhere')).toMatchObject({ status: 403, code: 'OUT_OF_SCOPE' });
  expect(await cancel(items[0].operationId, 'admin')).toMatchObject({ status: 409, code: 'OPERATION_RUNNING' });
  expect(await cancel(id, 'ann')).toMatchObject({ state: 'cancelled' });
  expect(await cancel(id, 'admin')).toMatchObject({ refusal: { message: 'The operation was cancelled by ann.' } });
  expect(await pushed).toMatchObject({ refusal: 'CANCELLED' });
  expect((await pushed).stderr).toContain('waiting at position 2 in the queue');

  await round.release();
  expect(await cancel(items[0].operationId, 'admin')).toMatchObject({ status: 409, code: 'OPERATION_FINISHED' });
  expect(await cancel('nothing', 'admin')).toMatchObject({ status: 404 });
  expect(await server.tip('/cancel')).toBeUndefined();
  expect(await server.cli(['op', 'retry', id], { as: 'ann' })).toMatchObject({ code: 0 });
  expect(await server.files('/cancel')).toEqual(['queued.txt']);
  expect((await server.api('POST', '/verify')).body).toMatchObject({ ok: true, problems: [] });
});
