import { blockedOn, governed, TOKENS } from '../policy/support';
import { review, untilState } from '../proposals/support';
import { until } from '../support';
import { expectLandedOnce, expectWhole, failpointsIn, useCrashServer } from '../support/crash';
import { mint, moved } from './support';

const server = useCrashServer({ tokens: TOKENS });
const AFTER_COMMIT = 'land.afterCommit';
const STEPS = [
  'check.after',
  'admit.after',
  'land.locked',
  ...failpointsIn('monorepo/moves'),
  'land.beforeCommit',
  AFTER_COMMIT,
];

/** Where each kind of row that follows a move says the directory is. */
async function places() {
  const found = await server.sql(`
    SELECT path FROM views WHERE path LIKE '/k/%' UNION ALL SELECT path FROM refs WHERE name NOT LIKE '%/merge'
    UNION ALL SELECT path FROM policies WHERE is_current AND document <> '{}' UNION ALL SELECT scope FROM leases
    UNION ALL SELECT paths[1] FROM tokens WHERE name = 'inside' UNION ALL SELECT path FROM proposals
    UNION ALL SELECT target FROM redirects`);
  const listed = (await server.api('GET', '/tree?path=/k')).body.items;
  return [...new Set([...found, ...listed].map(({ path }) => path))];
}

test('a kill at any step leaves all of a move or none, and it lands once', async () => {
  const clone = await governed(server, '/k/0', { approvals: { min: 1 } });
  const waiting = await blockedOn(server, ['approval'], clone, { a: 'a' });
  await server.api('POST', '/tags', { path: '/k/0', name: 'v1' });
  await server.api('POST', '/leases', { scope: '/k/0', mode: 'soft', ttlSeconds: 600 });
  await mint(server, 'inside', { paths: ['/k/0'] });

  for (const [index, step] of STEPS.entries()) {
    const [from, to] = [`/k/${index}`, `/k/${index + 1}`];
    await until(async () => (await server.api('GET', `/proposals/${waiting.id}`)).body.missing[0].path === from);
    server.failpoints.arm(step, 'kill');
    const moving = moved(server, from, to);
    await until(() => server.worker.child.signalCode === 'SIGKILL');
    expect([step, await places()]).toEqual([step, [step === AFTER_COMMIT ? to : from]]);
    await server.startWorker();
    await expectLandedOnce(server, (await moving).operationId);
    expect(await places()).toEqual([to]);
  }
  await review(server, waiting, 'lead');
  await untilState(server, waiting.id, 'integrated');
  await clone.git('pull', '--ff-only');
  await expectWhole(server);
}, 300_000);
