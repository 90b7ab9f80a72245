import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { noise, until, useServer } from '../support';
import { answerTo, begin, Pack, pkt, pushBody, rawPush, storedFiles } from '../trunk/wire';
import { spoolsOf } from './support';

const MIB = 1024 ** 2;
// With no clone cache, git answers every fetch.
const server = useServer({
  settings: { limits: { gitProcesses: 1, silenceSeconds: 2 }, storage: { cloneCacheBytes: 0 } },
});

/** Each upload, and each git process that serves a fetch, has a scratch directory. */
const transfers = () => readdirSync(join(server.dataDir, 'scratch')).length;
const closed = (started: ReturnType<typeof begin>) => new Promise((resolve) => started.on('close', resolve));

function offer(bytes: number) {
  const pack = new Pack();
  return { to: pack.commit(pack.oneFile(noise(bytes))), pack };
}

function beginUpload(bytes: number) {
  const body = pushBody(offer(bytes));
  const upload = begin(server, 'POST', '/upload.git/git-receive-pack');
  upload.write(body.subarray(0, -1000));
  return { upload, rest: body.subarray(-1000) };
}

// More than the sockets between client and server can hold.
const large = offer(24 * MIB);
beforeAll(() => rawPush(server, '/large', large));
const beginFetch = (path: string, tip: string) =>
  begin(server, 'POST', `${path}.git/git-upload-pack`).end(`${pkt(`want ${tip} side-band-64k\n`)}0000${pkt('done\n')}`);

afterEach(async () => {
  await until(() => transfers() === 0);
  expect(server.main.output).not.toContain('"level":"error"');
});

test('uploads that go silent are cut off, and leave nothing', async () => {
  const before = storedFiles(server);
  await Promise.all([2000, 5 * MIB].map((bytes) => closed(beginUpload(bytes).upload)));
  await until(() => transfers() === 0);
  expect(storedFiles(server)).toEqual(before);
});

test('an upload that hangs up leaves nothing', async () => {
  const before = storedFiles(server);
  const { upload } = beginUpload(5 * MIB);
  await until(() => transfers() === 1);
  upload.destroy();
  await until(() => transfers() === 0);
  expect(storedFiles(server)).toEqual(before);
});

test.each(['stops reading', 'hangs up'])('a fetch that %s leaves no file open', async (manner) => {
  const fetching = beginFetch('/large', large.to);
  await once(fetching, 'response');
  await until(() => spoolsOf(server).length === 1);
  if (manner === 'hangs up') fetching.destroy();
  await until(() => spoolsOf(server).length === 0);
  fetching.destroy();
});

test('past gitProcesses a clone waits, for longer than a client may be silent', async () => {
  server.failpoints.arm('fetch.started', 'hold');
  const first = answerTo(beginFetch('/large', large.to));
  await server.failpoints.reached('fetch.started');
  const [patient, impatient] = [beginFetch('/large', large.to), beginFetch('/large', large.to)];
  let answer;
  const fetched = answerTo(patient).then((got) => (answer = got));
  // The server's own cutting off of a silent client shows that the limit has passed.
  await closed(beginUpload(2000).upload);
  impatient.destroy();
  await closed(beginUpload(2000).upload);
  expect(answer).toBeUndefined();

  server.failpoints.release('fetch.started');

  for (const { body } of await Promise.all([first, fetched])) expect(body).toContain('PACK');
});

test('a push that hangs up while it waits lands all the same', async () => {
  const raw = offer(10);
  server.failpoints.arm('claim.before', 'hold');
  const pushing = begin(server, 'POST', '/left.git/git-receive-pack').end(pushBody(raw));
  await server.failpoints.reached('claim.before');
  pushing.destroy();
  server.failpoints.release('claim.before');
  expect(await until(() => server.tip('/left'))).toBe(raw.to);
});

test('large pushes and first views share one git process without waiting for each other for ever', async () => {
  const names = [...'abcdefgh'];
  await server.seed('/mixed', Object.fromEntries(names.map((name) => [`${name}/file`, name])));
  const pushes = names.slice(0, 3).map((name) => rawPush(server, `/beside/${name}`, offer(5 * MIB)));
  expect(await Promise.all(names.map((name) => server.tip(`/mixed/${name}`)))).not.toContain(undefined);
  expect((await Promise.all(pushes)).map(({ ok }) => ok)).toEqual([true, true, true]);
});
