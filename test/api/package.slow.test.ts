import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Trunkline, TrunklineError } from '../../client';
import { run, scratch, useServer } from '../support';

const ROOT = join(__dirname, '../..');
const server = useServer();
const commitOf = (path: string) => ({
  body: { path, message: 'Add', author: { name: 'A', email: 'a@example.com' }, files: [{ path: 'a', content: '1' }] },
});

test("the packed client loads with no dependency, and the manual's example compiles and runs", async () => {
  const home = scratch('consumer');
  const installed = join(home, 'node_modules/trunkline');
  expect(await run('npm', ['pack', '--pack-destination', home], { cwd: ROOT })).toMatchObject({ ok: true });
  const [tarball] = readdirSync(home);
  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xzf', join(home, tarball), '--strip-components=1', '-C', installed]);
  expect(readdirSync(join(installed, 'dist/web/assets'))).toEqual(readdirSync(join(ROOT, 'dist/web/assets')));
  const node = (...args: string[]) => run(process.execPath, args, { cwd: home });
  const options = JSON.stringify({ url: server.url, token: server.secret() });
  const use = `new Trunkline(${options}).call('GET /me').then((me) => console.log(me.name))`;
  expect((await node('-e', `const { Trunkline } = require('trunkline/client'); ${use}`)).stdout).toBe('admin\n');

  await server.seed('/services/api', { 'main.ts': 'timeout = 30\n' });
  const [, example] = /```ts\n([^]*?)```/.exec(readFileSync(join(ROOT, 'docs/api.md'), 'utf8'));
  const wrong = `import { Trunkline } from 'trunkline/client';
    declare const trunkline: Trunkline;
    // @ts-expect-error q is required
    trunkline.call('GET /search', { query: {} });
    // @ts-expect-error a line is a number
    trunkline.all('GET /search', { query: { q: 'a' } }).then(([first]): string => first.line);`;
  writeFileSync(join(home, 'example.mts'), example.replace(/\{ url: .*token \}/, options));
  writeFileSync(join(home, 'wrong.cts'), wrong);
  // The types, and only they, are made of zod's.
  symlinkSync(join(ROOT, 'node_modules/zod'), join(home, 'node_modules/zod'));
  const flags = ['--strict', '--skipLibCheck', '--module', 'node20', 'example.mts', 'wrong.cts'];
  expect(await node(join(ROOT, 'node_modules/typescript/bin/tsc'), ...flags)).toMatchObject({ stdout: '', ok: true });
  expect(await node('example.mjs')).toMatchObject({ stderr: '', ok: true });
  expect((await server.api('GET', '/blob?path=/services/api/main.ts')).body).toBe('timeout = 60\n');
}, 400_000);

test('a write whose answer is lost is repeated under its key, and one with no key is not repeated', async () => {
  let sent = 0;
  const send = async (url, request) => {
    const answer = await fetch(url, request);
    if (++sent % 2 === 1) throw new Error('the connection broke');
    return answer;
  };
  const client = new Trunkline({ url: server.url, token: server.secret(), send });
  const { id } = await client.call('POST /commits', commitOf('/lost'));
  expect(sent).toBe(2);
  expect((await server.api('GET', '/proposals?path=/lost')).body.items).toMatchObject([{ id }]);

  const lease = client.call('POST /leases', { body: { scope: '/lost', mode: 'soft', ttlSeconds: 60 } });
  await expect(lease).rejects.toMatchObject({ code: 'UNREACHABLE' });
  const refused = await client.call('GET /proposals/:id', { params: { id: 999 } }).catch((error) => error);
  expect(refused).toBeInstanceOf(TrunklineError);
  expect([refused.code, refused.status, sent]).toEqual(['NOT_FOUND', 404, 4]);
});

test('events go on after a restart, with none lost or repeated', async () => {
  const client = new Trunkline({ url: server.url, token: server.secret() });
  const stop = new AbortController();
  const events = client.events({ after: 0, type: 'proposal.published', path: '/events', signal: stop.signal });
  const published = async (path: string) => {
    await client.call('POST /commits', commitOf(path));
    let event;
    do event = (await events.next()).value;
    while (event.data.path === '/');
    return event.data.path;
  };
  expect(await published('/events/one')).toBe('/events/one');
  await server.restart();
  expect(await published('/events/two')).toBe('/events/two');
  stop.abort();
  expect((await events.next()).done).toBe(true);
});
