import { Webhook } from 'standardwebhooks';
import { TestServer, until } from '../support';
import { counting, drained, emit, QUICK_TAKEOVER, Receiver, withTemporal } from './support';

const [ci, docs, steady] = [new Receiver(), new Receiver(), new Receiver()];
let server: TestServer;

beforeAll(async () => {
  await Promise.all([ci, docs, steady].map((receiver) => receiver.up()));
  server = await TestServer.start({
    tokens: { agent: {} },
    temporal: QUICK_TAKEOVER,
    env: {
      CI_URL: `http://127.0.0.1:${ci.port}/hidden-path`,
      CI_SECRET: `${ci.secret}\r\n`,
      DOCS_SECRET: docs.secret,
      STEADY_SECRET: steady.secret,
    },
    settings: {
      logLevel: 'debug',
      events: { longestRetrySeconds: 0.2, webhookTimeoutSeconds: 600 },
      webhooks: [
        { name: 'ci', url: '${env:CI_URL}', secret: '${env:CI_SECRET}', previousSecret: '${env:DOCS_SECRET}' },
        {
          name: 'docs',
          url: `http://127.0.0.1:${docs.port}`,
          secret: '${env:DOCS_SECRET}',
          types: ['tag.*'],
          paths: ['/site/docs'],
        },
        { name: 'steady', url: `http://127.0.0.1:${steady.port}`, secret: '${env:STEADY_SECRET}' },
      ],
    },
  });
});
afterAll(() => Promise.all([server.stop(), ci.down(), docs.down(), steady.down()]));
afterEach(() => void Object.assign(ci, { answer: 204, answerHeaders: {} }));

const status = async (name = 'ci') =>
  (await server.api('GET', '/webhooks')).body.items.find((one) => one.name === name);
const caughtUp = (name = 'ci') => drained(server).then(() => until(async () => (await status(name)).behind === 0));

test('a landing is announced once, with its ids; a refusal is not', async () => {
  const clone = await server.seed('/one', { a: '1' }, 'agent');
  const oldCommit = await clone.head();
  await clone.git('commit', '--amend', '--message', 'Rewritten');
  expect((await clone.tryPush('+HEAD:refs/heads/main')).ok).toBe(false);
  await clone.git('reset', '--hard', oldCommit);
  await clone.commit({ a: '2' });
  const requestedCommit = await clone.commit({ a: '3' });
  const { operationId } = await clone.push();

  await caughtUp();
  const [first, second, ...more] = ci.at('/one');
  expect(more).toEqual([]);
  expect(second).toMatchObject({ type: 'repo.push', number: first.number + 1, id: second.headerId });
  expect(second.data).toMatchObject({
    queueId: expect.any(Number),
    operationId,
    requester: 'agent',
    ref: 'refs/heads/main',
    oldCommit,
    requestedCommit,
    landedCommit: await server.tip('/one'),
    rootCommit: await server.tip('/'),
  });
});

test('a receiver that was down gets every event afterwards, in order, and held up nobody', async () => {
  await ci.down();
  const clone = await server.clone('/down');
  const commits = [];
  for (const n of counting(3)) commits.push(await clone.commitAndPush({ file: `${n}` }));
  await emit(server, '/down', 450);
  await until(() => steady.at('/down').length === 453);
  await until(async () => (await status()).failures >= 2);
  expect(await status()).toMatchObject({ behind: 453, missed: 0, lastError: expect.stringContaining('ECONNREFUSED') });
  const { events } = await withTemporal(({ workflow }) =>
    workflow.getHandle(`${server.name}-webhook-ci`).fetchHistory(),
  );
  expect(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toMatch(/./);

  await ci.up();
  await caughtUp();
  expect(ci.at('/down')).toEqual(steady.at('/down'));
  expect(ci.at('/down').map(({ data }) => data.n ?? data.landedCommit)).toEqual([...commits, ...counting(450)]);
  expect(await status()).toMatchObject({ failures: 0, position: ci.taken.at(-1).number });
});

test('pushes land, and others are told, while a receiver sits on a request', async () => {
  ci.answer = 'never';
  const before = ci.requests.length;
  const clone = await server.seed('/hung', { a: '1' });
  await until(() => ci.requests.length > before);
  await clone.commitAndPush({ a: '2' });
  await until(() => steady.at('/hung').length === 2);
  expect(ci.requests).toHaveLength(before + 1);

  ci.answer = 204;
  await ci.down();
  await ci.up();
  await until(() => ci.at('/hung').length === 2);
});

test('a redirect is a failure, and is not followed', async () => {
  ci.answer = 307;
  await emit(server, '/redirected');
  await until(async () => (await status()).lastError === 'answered 307, and redirects are not followed');
  expect(ci.requests).not.toContain('/moved');
});

test('a receiver gets only its types, at, inside or above its paths', async () => {
  for (const path of ['/site', '/site/docs', '/site/docs2', '/site/docs/api', '/other'])
    await emit(server, path, 1, 'tag.created');
  await emit(server, '/site/docs');
  await caughtUp('docs');
  expect(docs.taken.map(({ data }) => data.path)).toEqual(['/site', '/site/docs', '/site/docs/api']);
});

test('an admin can skip an event that is always refused, and send events again', async () => {
  await caughtUp();
  const { position } = await status();
  const move = (to, as?) => server.api('PUT', '/webhooks/ci/position', { position: to }, { as });
  ci.answer = ({ data }) => (data.n === 2 ? 422 : 204);
  await emit(server, '/poison', 3);
  await until(async () => (await status()).lastError === 'answered 422');
  expect(await status()).toMatchObject({ position: position + 1, behind: 2 });

  expect((await move(position + 2, 'agent')).status).toBe(403);
  expect((await move(position + 4)).body.code).toBe('EVENT_UNKNOWN');
  expect((await move(position + 2)).status).toBe(200);
  await caughtUp();
  ci.answer = 204;
  await move(position);
  await caughtUp();
  expect(ci.at('/poison').map(({ data }) => data.n)).toEqual([1, 3, 1, 2, 3]);
});

test('during a rotation either secret verifies a delivery, and no other does', async () => {
  await emit(server, '/rotating');
  await caughtUp();
  const { body, headers } = ci.deliveries.at(-1);
  const verify = ({ secret }) => new Webhook(secret).verify(body, headers);

  for (const holder of [ci, docs]) expect(verify(holder)).toMatchObject({ data: { path: '/rotating' } });
  expect(() => verify(steady)).toThrow('No matching signature');
});

test('the next try is no sooner than Retry-After asks, unless an admin resumes the receiver', async () => {
  await caughtUp();
  const before = ci.deliveries.length;
  Object.assign(ci, { answer: 429, answerHeaders: { 'Retry-After': '2' } });
  await emit(server, '/throttled');
  await until(async () => (await status()).failures > 0);
  ci.answerHeaders = { 'Retry-After': new Date(Date.now() + 1_800_000).toUTCString() };
  await until(async () => (await status()).retryAfterSeconds > 1000);
  const [first, second] = ci.deliveries.slice(before);
  expect(second.at - first.at).toBeGreaterThanOrEqual(2000);

  ci.answer = 204;
  expect((await server.api('POST', '/webhooks/ci/resume')).status).toBe(200);
  await until(() => ci.at('/throttled').length === 1);
});

test('a receiver that answers 410 gets nothing more until it is resumed, and then misses nothing', async () => {
  await caughtUp();
  const before = ci.requests.length;
  ci.answer = 410;
  await emit(server, '/gone');
  await until(async () => (await status()).stopped);
  ci.answer = 204;
  for (const count of [2, 3, 4]) {
    await emit(server, '/gone');
    await until(() => steady.at('/gone').length === count);
  }
  expect(await status()).toMatchObject({ stopped: true, behind: 4, failures: 1, lastError: 'answered 410' });
  expect(ci.requests).toHaveLength(before + 1);

  expect((await server.api('POST', '/webhooks/ci/resume', undefined, { as: 'agent' })).status).toBe(403);
  expect(await server.cli(['webhook', 'list'])).toMatchObject({ stdout: expect.stringMatching(/ci +stopped +4/) });
  expect(await server.cli(['webhook', 'resume', 'ci'])).toMatchObject({ code: 0 });
  await caughtUp();
  expect(ci.at('/gone')).toEqual(steady.at('/gone'));
});

test('delivery goes on when Temporal forgets the workflows', async () => {
  await emit(server, '/forgotten');
  await caughtUp();
  await withTemporal(async ({ workflow }) => {
    for (const id of ['outbox', 'webhook-ci']) await workflow.getHandle(`${server.name}-${id}`).terminate();
    await until(async () => {
      await emit(server, '/forgotten');
      await caughtUp();
      const runs = ['outbox', 'webhook-ci'].map((id) => workflow.getHandle(`${server.name}-${id}`).describe());
      return (await Promise.all(runs)).every((run) => run.status.name === 'RUNNING');
    });
  });
  await caughtUp();
  expect([...new Set(ci.taken.map(({ number }) => number))].sort((a, b) => a - b)).toEqual(
    counting(await drained(server)),
  );
});

test('a delivery that a crash cut short is made again, under the same id', async () => {
  await caughtUp('steady');
  await caughtUp('docs');
  ci.answer = 'never';
  const before = ci.requests.length;
  await emit(server, '/crash', 2);
  await until(() => ci.requests.length > before && steady.at('/crash').length === 2);
  await server.main.kill();
  ci.answer = 204;
  await server.restart();
  await caughtUp();
  expect(ci.at('/crash')).toEqual(steady.at('/crash').slice(0, 2));
});

test('neither a secret nor the path of an address reaches a log, a history or an answer', async () => {
  const history = await withTemporal(({ workflow }) => workflow.getHandle(`${server.name}-webhook-ci`).fetchHistory());
  const payloads = JSON.stringify(history, (_, value) =>
    typeof value === 'string' ? [Buffer.from(value, 'base64').toString(), value].join() : value,
  );
  expect(payloads).toContain('\\"ci\\"');
  const logs = server.processes.map(({ output }) => output).join('');
  expect(logs).toContain('a delivery failed');
  const seen = [payloads, logs, JSON.stringify(await status())].join();
  for (const secret of [ci.secret.slice(6), 'hidden-path']) expect(seen).not.toContain(secret);
  expect((await server.api('GET', '/webhooks', undefined, { as: 'agent' })).status).toBe(403);
});
