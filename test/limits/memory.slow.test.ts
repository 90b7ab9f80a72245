import { peakMemory } from '../../bench/measure/usage';
import { useServer } from '../support';
import { Pack, rawPush } from '../trunk/wire';

const COMMITS = 400;
const server = useServer({ temporal: { worker: { shutdownGrace: '1s' } }, settings: { limits: { waitSeconds: 300 } } });

test('commits with long messages land, and are copied and listed, without all being in memory at once', async () => {
  const pack = new Pack();
  const ids: string[] = [];
  for (let index = 0; index < COMMITS; index++) {
    const tree = pack.tree(['40000', 'sub', pack.oneFile(`${index}`)]);
    ids.push(pack.commit(tree, ids.slice(-1), { message: `${index} `.padEnd(1_000_000, 'word ') }));
  }
  const before = peakMemory(server.main.child.pid);

  expect((await rawPush(server, '/wordy', { to: ids.at(-1), pack, ref: 'refs/for/main' })).ok).toBe(true);
  expect((await rawPush(server, '/imported', { to: ids.at(-1), ref: 'refs/import/main' })).ok).toBe(true);
  const copied = await server.tip('/imported/sub');
  const { body: page } = await server.api('GET', `/log?path=/imported&rev=${ids.at(-1)}&limit=1000`);

  expect(copied).toBeDefined();
  expect(page.next).toBe(ids.at(-1 - page.items.length));
  expect(peakMemory(server.main.child.pid) - before).toBeLessThan(0.6 * COMMITS);
}, 300_000);

test('SIGTERM ends a server whose round never finishes, and the push lands after a restart', async () => {
  const pack = new Pack();
  const push = { to: pack.commit(pack.oneFile('stuck')), pack };
  server.failpoints.arm('land.locked', 'hold');
  const pushing = rawPush(server, '/stuck', push).catch(() => undefined);
  await server.failpoints.reached('land.locked');

  expect(await server.main.kill('SIGTERM')).toEqual([0, null]);

  await pushing;
  await server.restart();
  expect((await rawPush(server, '/stuck', push)).ok).toBe(true);
}, 90_000);
