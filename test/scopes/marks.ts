// A monorepo in which all that lies outside /open has the mark in it, or has an id that `hiddenIds` lists.
import { BRANCHES_ON } from '../branches/support';
import { commitAndPropose, commitByApi, Issuer, proposalOf, setPolicy, untilState } from '../proposals/support';
import { until, type TestServer } from '../support';
import { SteppedRunner } from '../trains/support';
import { ABSENT, lfsCall, lfsObject, upload } from './support';

export const MARK = 'zqmark';
export const VAULT = `/${MARK}-vault`;

/** One thing of each kind that a request can name. Those in lists are tried in turn. */
export interface Things {
  path: string;
  file: string;
  commit: string;
  blob: string;
  /** By the name of the collection in a route's path. */
  ids: Record<string, (string | number)[]>;
}

export const NOTHING: Things = {
  path: '/nowhere',
  file: '/nowhere/file',
  commit: ABSENT,
  blob: ABSENT,
  ids: {
    proposals: [9001],
    comments: [9001],
    leases: [9001],
    runs: [9001],
    operations: ['f'.repeat(32)],
    commits: [ABSENT],
  },
};

async function make(server: TestServer, route: string, body: object, as = 'admin') {
  const answer = await server.api('POST', route, body, { as });
  expect(answer.body).not.toHaveProperty('code');
  return answer.body.id;
}

async function plantFiles(server: TestServer) {
  const large = lfsObject(`${MARK} large`);
  await upload(server, 'admin', VAULT, large);
  const vault = await server.clone(VAULT);
  await vault.commit({ [`${MARK}.txt`]: `${MARK} text\n`, 'gone/file': MARK }, `Hide ${MARK}`);
  await vault.commit({ 'large.bin': large.pointer }, `Hide more ${MARK}`);
  await vault.push();
  await server.tip(`${VAULT}/gone`);
  await commitByApi(server, VAULT, { gone: null }, { message: MARK });
  await server.seed(`/third-party/${MARK}`, { file: MARK });
  await lfsCall(server, 'admin', VAULT, 'POST', 'locks', JSON.stringify({ path: 'large.bin' }));
  const open = ['used', 'checked', 'attested', 'guarded', 'plain'].map((name) => [
    `open/${name}/file.txt`,
    `${name} text\n`,
  ]);
  await commitByApi(server, '/', { ...Object.fromEntries(open), '.gitignore': `*.[t${MARK}]mp\n`, [MARK]: MARK });
  for (const path of ['/', VAULT]) await make(server, '/tags', { name: `${MARK}-v1`, path, message: MARK });
  await make(server, '/tags', { name: 'v1', path: '/open' });
  await make(server, '/tokens', { name: 'keeper', readPaths: [VAULT] });
  await make(server, '/tokens', { name: 'spare', readPaths: ['/open'] });
  return vault;
}

/** The guest's own proposals, which hidden policies block or reject. Gives all that git told it. */
async function proposeAsGuest(server: TestServer, issuer: Issuer) {
  const runner = await SteppedRunner.start(server, '/');
  const said: string[] = [];
  const proposals: number[] = [];
  const runs: number[] = [];
  for (const name of ['used', 'checked', 'attested', 'guarded', 'plain']) {
    const clone = await server.clone(`/open/${name}`, 'guest');
    await clone.commit({ 'file.txt': 'changed text\n', 'new.tmp': '' });
    if (name !== 'plain') said.push((await clone.tryPush()).stderr);
    const { id, stderr } = await commitAndPropose(clone, { more: '' });
    if (name === 'used' || name === 'checked') {
      const run = await runner.take();
      await runner.end(run, 3, `${MARK} output\n`);
      runs.push(run.id);
    }
    if (name === 'attested')
      await issuer.attest(server, await proposalOf(server, id), { passed: false, summary: MARK });
    if (name !== 'guarded' && name !== 'plain') await untilState(server, id, 'rejected');
    said.push(stderr, (await clone.tryPush('HEAD:refs/for/main')).stderr);
    proposals.push(id);
  }
  return { said, proposals, runs };
}

export async function plant(server: TestServer) {
  const vault = await plantFiles(server);
  const issuer = new Issuer('ci');
  await setPolicy(server, '/', { protectedPaths: [{ glob: `{open/guarded,${MARK}}/**` }], ...BRANCHES_ON });
  await vault.push(`HEAD:refs/heads/${MARK}-branch`);
  await (await server.clone('/')).push('HEAD:refs/heads/release/1');
  await setPolicy(server, VAULT, { requiredChecks: [{ name: MARK, run: `make ${MARK}`, inputs: ['/open/used'] }] });
  await setPolicy(server, '/open/checked', { requiredChecks: [{ name: 'test', run: 'make', inputs: [`/${MARK}`] }] });
  const attested = { name: 'lint', inputs: [`/${MARK}`] };
  await setPolicy(server, '/open/attested', { requiredChecks: [attested], trustedIssuers: [issuer.trusted] });
  const lease = (scope: string, reason: string, as?: string) =>
    make(server, '/leases', { scope, mode: 'soft', ttlSeconds: 900, reason }, as);
  const leases = [await lease('/', MARK), await lease(VAULT, MARK)];
  const draft = async (path: string, files) =>
    (await commitByApi(server, path, files, { message: MARK, draft: true })).body;
  const drafts = [
    await draft(VAULT, { draft: MARK }),
    await draft('/', { 'open/guarded/file.txt': 'rival', [`${MARK}2`]: MARK }),
  ];
  const comment = await make(server, `/proposals/${drafts[0].id}/comments`, { body: MARK });
  const { said, proposals, runs } = await proposeAsGuest(server, issuer);
  await until(async () => (await server.api('GET', '/files?prefix=/open/plain/more')).body.items.length > 0);

  const operationsAt = async (path: string) =>
    (await server.sql('SELECT id FROM operations WHERE path = $1', [path])).map(({ id }) => id);
  const open = await server.clone('/open');
  await open.push('HEAD:refs/heads/parked');
  const own: Things = {
    path: '/open',
    file: '/open/plain/file.txt',
    commit: await open.head(),
    blob: await open.head('HEAD:plain/file.txt'),
    ids: {
      proposals,
      comments: [await make(server, `/proposals/${proposals[3]}/comments`, { body: 'Why?' }, 'guest')],
      leases: [await lease('/open/plain', 'Mine', 'guest')],
      runs: runs.slice(1),
      operations: [...(await operationsAt('/open/used')), ...(await operationsAt('/open/plain'))],
      commits: await open.lines('rev-list', 'HEAD'),
      tokens: ['spare'],
      tags: ['v1'],
      branches: ['parked'],
    },
  };
  const hidden: Things = {
    path: VAULT,
    file: `${VAULT}/${MARK}.txt`,
    commit: await server.tip('/'),
    blob: await vault.head(`HEAD:${MARK}.txt`),
    ids: {
      proposals: drafts.map(({ id }) => id),
      comments: [comment],
      leases,
      runs: runs.slice(0, 1),
      operations: [(await operationsAt(VAULT))[0], (await operationsAt('/'))[0]],
      commits: [await vault.head(), await server.tip('/'), drafts[1].head],
      tokens: ['keeper'],
      tags: [`${MARK}-v1`],
      branches: [`${MARK}-branch`],
    },
  };
  return { own, hidden, said };
}

/** Every commit, tree, blob and operation that belongs to the root or the vault, and every subject that reaches there. */
export async function hiddenIds(server: TestServer): Promise<string[]> {
  const [root, vault] = [await server.clone('/'), await server.clone(VAULT)];
  const rows = await server.sql(`
    SELECT id FROM operations WHERE path NOT LIKE '/open%' UNION SELECT head FROM proposals WHERE path NOT LIKE '/open%'
    UNION SELECT subject FROM runs UNION SELECT commit FROM runs UNION SELECT subject FROM attestations WHERE NOT passed
    UNION SELECT id FROM refs WHERE path NOT LIKE '/open%' OR path = '/open/attested' AND name LIKE '%/merge'`);
  const objects = await vault.lines('rev-list', '--objects', '--no-object-names', '--all');
  const commits = (await root.git('log', '--format=%H %T', '--min-parents=1')).split(/\s/);
  return [...rows.map(({ id }) => id), ...objects, ...commits];
}
