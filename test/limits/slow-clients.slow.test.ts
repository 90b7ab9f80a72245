import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Clone, noise, until, useServer } from '../support';
import { answerTo, begin, Pack, pkt, pushBody, rawPush } from '../trunk/wire';
import { childrenOf, gcHolders, spoolsOf } from './support';

const MIB = 1024 ** 2;
const server = useServer({ settings: { limits: { gitProcesses: 1, turnSeconds: 5 } } });

function offer(content: Buffer) {
  const pack = new Pack();
  return { to: pack.commit(pack.oneFile(content)), pack };
}

// More than the sockets between client and server can hold, and text, so that it has a diff.
const content = Buffer.from(
  noise(9 * MIB)
    .toString('base64')
    .replace(/.{76}/g, '$&\n'),
);
const large = offer(content);
beforeAll(async () => expect((await rawPush(server, '/large', { ...large, ref: 'refs/for/main' })).ok).toBe(true));

test('readers that take nothing hold no git process, and get every byte in the end', async () => {
  const readers = [
    begin(server, 'POST', '/large.git/git-upload-pack').end(`${pkt(`want ${large.to}\n`)}0000${pkt('done\n')}`),
    begin(server, 'GET', '/api/v1/blob?path=/large/file').end(),
    begin(server, 'GET', '/api/v1/proposals/1/diff').end(),
  ];
  const responses = await Promise.all(readers.map(async (reader) => (await once(reader, 'response'))[0]));
  await until(() => ['upload-pack', 'blob', 'diff-tree'].every((words) => childrenOf(server, words).length === 0));
  expect(spoolsOf(server)).toHaveLength(3);

  expect(await server.files('/large')).toEqual(['file']);

  const [fetched, blob, diff] = await Promise.all(responses.map((response) => buffer(response)));
  const clone = await Clone.init();
  await clone.run(['index-pack', '--stdin', '--strict'], { input: fetched.subarray(fetched.indexOf('PACK')) });
  expect(await clone.git('cat-file', '-s', `${large.to}:file`)).toBe(`${content.length}`);
  expect(blob.equals(content)).toBe(true);
  expect(diff.includes(content.toString().replace(/^/gm, '+').replace(/\+$/, ''))).toBe(true);
  await until(() => spoolsOf(server).length === 0);
});

test('uploads that stop short hold no git process, no lock and no room for other requests', async () => {
  const object = noise(5 * MIB);
  const oid = createHash('sha256').update(object).digest('hex');
  const commit = (path: string) => {
    const [author, files] = [{ name: 'A', email: 'a@example.com' }, [{ path: 'file', content: content.toString() }]];
    return { path, message: 'Add a file', author, files };
  };
  const uploads: [string, string, Buffer][] = [
    ['POST', '/slow/push.git/git-receive-pack', pushBody(offer(noise(6 * MIB)))],
    ['PUT', `/slow.git/info/lfs/objects/${oid}?size=${object.length}`, object],
    ['POST', '/api/v1/commits', Buffer.from(JSON.stringify(commit('/slow/commit')))],
  ];
  const finishes = uploads.map(([method, path, body]) => {
    const upload = begin(server, method, path);
    upload.write(body.subarray(0, -1));
    return () => answerTo(upload.end(body.subarray(-1)));
  });
  const scratch = join(server.dataDir, 'scratch');
  const sizes = () => readdirSync(scratch, { recursive: true }).map((name) => statSync(join(scratch, `${name}`)).size);
  await until(() => sizes().filter((size) => size > 4.5 * MIB).length === uploads.length);

  expect([childrenOf(server, 'index-pack'), await gcHolders(server)]).toEqual([[], 0]);
  expect((await rawPush(server, '/quick/push', offer(noise(5 * MIB)))).ok).toBe(true);
  expect((await server.api('POST', '/commits', commit('/quick/commit'))).status).toBe(200);

  for (const finish of finishes) expect(await finish()).toMatchObject({ status: 200, refusal: undefined });
});

test('while clones take all their room, short work goes on, and one more clone is refused in the end', async () => {
  const ours = await server.seed('/short', { file: 'a\nb\nc\nd\ne\n' });
  const theirs = await server.clone('/short');
  server.failpoints.arm('fetch.started', 'hold');
  const held = server.clone('/short');
  await server.failpoints.reached('fetch.started');
  const refused = server.clone('/short').catch((error) => error.message);

  await ours.commitAndPush({ file: 'A\nb\nc\nd\ne\n' });
  await theirs.commit({ file: 'a\nb\nc\nd\nE\n' });
  await theirs.push('HEAD:refs/for/main');
  await ours.git('pull');
  expect(await ours.git('show', 'HEAD:file')).toBe('A\nb\nc\nd\nE');
  expect((await server.api('GET', '/log?path=/short')).body.items).toHaveLength(3);

  expect(await refused).toContain('clones and large packs: the limit is 5 (limits.turnSeconds). (SERVER_BUSY)');
  server.failpoints.release('fetch.started');
  await held;
});
