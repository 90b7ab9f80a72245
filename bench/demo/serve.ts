import { setTimeout as sleep } from 'node:timers/promises';
import { adminTokenFile } from '../../cli/data-dir';
import { Trunkline as Client } from '../../client';
import { IMPORT_REF } from '../../core/push';
import { PACKAGE_ROOT } from '../../runtime/files';
import { Random, run, throwIfEnding, Trunkline } from '../support';
import { planChore } from './chores';
import { heading, line, paint } from './screen';

const CHECK = {
  name: 'test',
  run: `for file in $(ls | head -8); do echo "checking $file"; sleep 2; done; ! grep -rn '^ *debugger;$' .`,
};

/** Each directory has an agent of its own. */
const POLICIES = {
  '/gateway': { requiredChecks: [CHECK] },
  '/monorepo': { requiredChecks: [CHECK] },
  '/core': { approvals: { min: 1 } },
  '/db': { approvals: { min: 1 }, deniedPaths: ['migrations/001_*'] },
  '/cli': {},
};
const RUNNER_JOBS = 7;
/** An agent proposes nothing more while this many of its changes wait. */
const MOST_WAITING = 6;
/** How long a rejected change stays to be looked at. */
const REJECTED_MS = 60_000;

async function work(api: Client, name: string, path: string, endsAt: number): Promise<void> {
  const random = new Random(name);
  const author = { name, email: `${name}@example.com` };
  const ttlSeconds = Math.max(1, (endsAt - Date.now()) / 1000);
  await api.call('POST /leases', { body: { scope: path, mode: 'soft', ttlSeconds, reason: 'tidying up' } });
  for (; Date.now() < endsAt; await sleep(random.between(1500, 6000))) {
    const own = await api.all('GET /proposals', { query: { owner: name, state: 'active' } });
    for (const { id, state, updatedAt } of own) {
      const isOld = Date.now() - Date.parse(updatedAt) > REJECTED_MS;
      if (state === 'rejected' && isOld) await api.call('POST /proposals/:id/close', { params: { id } });
    }
    if (own.filter(({ state }) => state !== 'rejected').length >= MOST_WAITING) continue;
    const chore = await planChore(api, path, random, { mayBreak: path === '/gateway' });
    await api.call('POST /commits', { body: { path, author, ...chore } });
  }
}

/** Whoever is looking around may pause the queue or revoke a token. The agent then says so, and tries again. */
async function keepWorking(api: Client, name: string, path: string, endsAt: number): Promise<void> {
  while (Date.now() < endsAt) {
    await work(api, name, path, endsAt).catch(async ({ message }: Error) => {
      throwIfEnding();
      line(paint('dim', `${name}: ${message}`));
      await sleep(10_000);
    });
  }
}

/** A throwaway server on this machine, with this project's own history and agents at work on it. */
export async function serveFleet(minutes: number): Promise<void> {
  heading("Starting a throwaway Trunkline, and importing this project's own history");
  const server = new Trunkline();
  await server.start('serve');
  await run('git', ['push', '--quiet', server.gitUrl('/'), `HEAD:${IMPORT_REF}`], { cwd: PACKAGE_ROOT });
  const admin = new Client({ url: server.url, token: server.token });
  await admin.call('POST /tags', { body: { name: 'imported' } });
  // The only code that runs is the demo's own, and this way it needs no bubblewrap.
  await server.startRunner(['--jobs', String(RUNNER_JOBS), '--unconfined']);

  const endsAt = Date.now() + minutes * 60_000;
  const agents = Object.entries(POLICIES).map(async ([path, body]) => {
    if (Object.keys(body).length > 0) await admin.call('PUT /policies', { query: { path }, body });
    const name = `${path.slice(1)}-agent`;
    const { secret } = await admin.call('POST /tokens', { body: { name, kind: 'agent', paths: [path] } });
    await keepWorking(new Client({ url: server.url, token: secret, retries: 0 }), name, path, endsAt);
  });
  heading(`${agents.length} agents are at work. Those in /core and /db wait for your reviews.`);
  line('Open this, which signs you in once:', paint('cyan', (await admin.call('POST /session/links')).url));
  line(`Or open ${server.url} and paste the token in ${adminTokenFile(server.dataDir)}`);
  line(paint('dim', `\n  It stops, and deletes everything, after ${minutes} minutes or on Ctrl-C.`));
  await Promise.all(agents);
}
