import { Client } from 'pg';
import { until, useServer } from '../support';
import { counting, drained, emit, QUICK_TAKEOVER, Receiver, Stream, withTemporal } from './support';

const server = useServer({ temporal: QUICK_TAKEOVER, settings: { events: { slowReaderSeconds: 0.5 } } });
const metric = async (name) =>
  Number(new RegExp(`^trunkline_${name} (.*)`, 'm').exec(await (await fetch(`${server.url}/metrics`)).text())[1]);

test('a stream gives each landing as it comes, and resumes from Last-Event-ID', async () => {
  const stream = await Stream.open(server);
  expect(stream.response.headers['content-type']).toBe('text/event-stream');
  const clone = await server.seed('/live', { a: '1' });
  const [event] = await stream.first(1);
  expect(event).toMatchObject({
    number: 1,
    type: 'repo.push',
    data: { path: '/live', landedCommit: await clone.head() },
  });
  expect(stream.text).toBe(`id: 0\n\nid: 1\nevent: repo.push\ndata: ${JSON.stringify(event)}\n\n`);

  await emit(server, '/missed', 1200);
  await drained(server);
  const resumed = await Stream.open(server, '?after=0', { 'Last-Event-ID': '1' });
  await clone.commitAndPush({ a: '2' });
  const events = await resumed.first(1201);
  expect(events.map(({ number }) => number)).toEqual(counting(1201, 2));
  expect(events.map(({ data }) => data.n ?? data.path)).toEqual([...counting(1200), '/live']);
});

test('one activity serves many batches', async () => {
  const { events } = await withTemporal(({ workflow }) => workflow.getHandle(`${server.name}-outbox`).fetchHistory());
  expect(events.filter((event) => event.activityTaskScheduledEventAttributes)).toHaveLength(1);
  expect(events.filter((event) => event.workflowExecutionSignaledEventAttributes)).toEqual([]);
});

test('an event that commits late gets a later number, so no reader misses it', async () => {
  const streams = await Promise.all(counting(12).map(() => Stream.open(server)));
  const slow = new Client({ connectionString: server.databaseUrl });
  await slow.connect();
  await slow.query(
    `BEGIN; INSERT INTO outbox (event_id, type, data) VALUES ('late', 'tag.created', '{"path": "/slow"}')`,
  );
  await emit(server, '/quick');
  await until(() => streams[0].events.length === 1);
  await slow.query('COMMIT');
  await slow.end();
  for (const stream of streams)
    expect((await stream.first(2)).map(({ data }) => data.path)).toEqual(['/quick', '/slow']);
  expect(server.main.output).not.toContain('Warning');
});

test('a stream can be narrowed by type and path', async () => {
  const stream = await Stream.open(server, '?type=tag.*&type=lease.acquired&path=/a/b');
  await emit(server, '/a/b');
  await emit(server, '/a/bc', 1, 'tag.created');
  await emit(server, '/a', 1, 'tag.created');
  await emit(server, '/a/b/c', 1, 'lease.acquired');
  expect((await stream.first(2)).map(({ data }) => data.path)).toEqual(['/a', '/a/b/c']);
});

test.each([
  ['?after=999999', {}, 409, 'EVENT_UNKNOWN'],
  ['?after=-1', {}, 400, 'INVALID_REQUEST'],
  ['?type=push', {}, 400, 'INVALID_REQUEST'],
  ['', { headers: { 'Last-Event-ID': 'abc' } }, 400, 'INVALID_REQUEST'],
  ['', { as: null }, 401, 'UNAUTHENTICATED'],
])('/events%s with %j is refused', async (query, options, status, code) => {
  expect(await server.api('GET', `/events${query}`, undefined, options)).toMatchObject({ status, body: { code } });
});

test('a reader that stops reading is dropped', async () => {
  const stalled = await Stream.open(server);
  stalled.response.pause();
  await emit(server, '/large', 200, 'repo.push', 100_000);
  await until(() => server.main.output.includes('dropped a slow reader'));
  stalled.response.resume();
  await until(() => stalled.closed);
  expect(stalled.events.length).toBeLessThan(200);
});

test('the lag shows while the drain is stuck, and a batch numbered before a crash is handled after it', async () => {
  const before = await drained(server);
  expect(await metric('outbox_lag_seconds')).toBe(0);
  server.failpoints.arm('outbox.numbered', 'hold');
  await emit(server, '/crash', 3);
  await server.failpoints.reached('outbox.numbered');
  await server.seed('/while-stuck', { a: '1' });
  expect(await metric('outbox_lag_seconds')).toBeGreaterThan(0);

  await server.restart();
  expect(await drained(server)).toBe(before + 4);
  expect(await metric('events_total{type="repo.push"}')).toBe(4);
});

test('a shutdown ends each stream cleanly', async () => {
  const stream = await Stream.open(server);
  expect(await server.main.kill('SIGTERM')).toEqual([0, null]);
  await until(() => stream.closed);
  expect(stream.response.complete).toBe(true);
});

describe('with a short retention and a receiver that does not answer', () => {
  const receiver = new Receiver();
  const status = async () => (await server.api('GET', '/webhooks')).body.items[0];
  beforeAll(async () => {
    await receiver.up();
    server.options.env = { HOOK_SECRET: receiver.secret };
    server.options.settings = {
      events: { retentionSeconds: 3600, lingerSeconds: 0.2, webhookTimeoutSeconds: 0.5, longestRetrySeconds: 0.1 },
      webhooks: [{ name: 'new', url: `http://127.0.0.1:${receiver.port}`, secret: '${env:HOOK_SECRET}' }],
    };
    await server.restart();
  });
  afterAll(() => receiver.down());

  test('old events go, and whoever had not got them is told', async () => {
    receiver.answer = 'never';
    await emit(server, '/expiring', 2);
    const expired = await drained(server);
    await until(async () => (await status()).lastError === 'no answer in 0.5 s');
    expect(await metric('webhook_lag_seconds')).toBeGreaterThan(0);
    await server.sql(`UPDATE events SET numbered_at = numbered_at - interval '2 hours'`);
    await emit(server, '/kept');
    await until(async () => (await status()).missed === 2);
    receiver.answer = 204;

    expect(await server.sql('SELECT number FROM events')).toEqual([{ number: `${expired + 1}` }]);
    const refused = await server.api('GET', `/events?after=${expired - 1}`);
    expect(refused).toMatchObject({ status: 410, body: { code: 'EVENTS_EXPIRED' } });
    expect(await (await Stream.open(server, `?after=${expired}`)).first(1)).toMatchObject([
      { data: { path: '/kept' } },
    ]);
    await until(async () => (await status()).behind === 0);
    expect(receiver.taken[0].data.path).toBe('/kept');
  });

  test('the workflows end when there is nothing to do, and start again when there is', async () => {
    await withTemporal(async ({ workflow }) => {
      for (const id of ['outbox', 'webhook-new']) await workflow.getHandle(`${server.name}-${id}`).result();
    });
    await emit(server, '/again');
    await until(() => receiver.at('/again').length > 0);
  });
});
