import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { commitByApi, proposalOf, setPolicy, untilState } from '../proposals/support';
import { useServer } from '../support';
import { blockedOn, governed, TOKENS } from './support';

const server = useServer({ tokens: TOKENS });
const keyFile = join(server.home, 'ci.key');
let trustedIssuers: object[];

const attest = (id: number, script: string, ...flags: string[]) =>
  server.cli(['attest', 'run', `${id}`, '--key', 'ci.key', ...flags, '--', 'sh', '-c', script], { as: 'second' });
const saying = (text: string) => expect.stringContaining(text);

beforeAll(async () => {
  trustedIssuers = [{ name: 'ci', publicKey: (await server.cli(['attest', 'keygen', 'ci.key'])).stdout }];
});

test('keygen keeps a key to its owner, and never writes over one', async () => {
  const before = readFileSync(keyFile);
  expect(await server.cli(['attest', 'keygen', 'ci.key'])).toMatchObject({ code: 1, stdout: '' });
  expect([readFileSync(keyFile), statSync(keyFile).mode & 0o777]).toEqual([before, 0o600]);
});

test('a change is explained, tested as merged and with no token in reach, reviewed, and lands', async () => {
  const clone = await server.seed('/app', { a: 'a' }, 'dev');
  await commitByApi(server, '/app', { theirs: 'theirs' });
  await setPolicy(server, '/app', { approvals: { min: 1 }, requiredChecks: [{ name: 'test' }], trustedIssuers });
  const { id, head } = await blockedOn(server, ['approval', 'check'], clone, { mine: 'mine' });
  expect(await server.cli(['policy', 'explain', `${id}`])).toMatchObject({
    code: 3,
    stdout: saying(`trunkline attest run ${id} --check test`),
  });

  const tested = await attest(id, 'cat theirs mine && env && cat .git/config');
  expect(tested).toMatchObject({
    code: 0,
    stdout: 'Attested that test passed for /app.\n',
    stderr: saying('theirsmine'),
  });
  expect(tested.stderr).not.toContain(server.secret('second'));

  const approve = (read: string) =>
    server.cli(['proposal', 'review', `${id}`, '--approve', '--head', read], { as: 'lead' });
  expect(await approve((await clone.head('HEAD^')).slice(0, 8))).toMatchObject({
    code: 4,
    stderr: saying('HEAD_CHANGED'),
  });
  expect(await approve(head.slice(0, 8))).toMatchObject({ code: 0 });
  await untilState(server, id, 'integrated');
});

test('a failing command rejects the proposal, and a later pass says how to land it', async () => {
  const clone = await governed(server, '/flaky', { requiredChecks: [{ name: 'test', bind: 'head' }], trustedIssuers });
  const { id } = await blockedOn(server, ['check'], clone, { mine: 'mine' });
  expect(await attest(id, 'exit 1')).toMatchObject({ code: 4, stdout: 'Attested that test failed for /flaky.\n' });
  await untilState(server, id, 'rejected');
  expect(await attest(id, 'test -f mine')).toMatchObject({ code: 0, stdout: saying(`trunkline integrate ${id}`) });
});

test('a directory that a proposal makes, and one that it deletes, are each tested', async () => {
  const clone = await server.seed('/moved', { 'old/a': 'a' }, 'dev');
  for (const path of ['/moved/new', '/moved/old'])
    await setPolicy(server, path, { requiredChecks: [{ name: 'test' }], trustedIssuers });
  const { id } = await blockedOn(server, ['check', 'check'], clone, { old: null, 'new/a': 'a' });
  expect((await attest(id, 'echo "holds [$(ls)]"')).stderr.match(/holds .*/g)).toEqual(['holds [a]', 'holds []']);
  await untilState(server, id, 'integrated');
});

test('nothing is attested when the check is unclear, the key is wrong or the command is killed', async () => {
  const clone = await governed(server, '/unclear', {
    requiredChecks: [{ name: 'test' }, { name: 'lint' }],
    trustedIssuers,
  });
  const { id } = await blockedOn(server, ['check', 'check'], clone, { a: 'a' });
  const pem = { format: 'pem', type: 'pkcs8' } as const;
  writeFileSync(join(server.home, 'other.key'), generateKeyPairSync('ed25519').privateKey.export(pem));
  writeFileSync(join(server.home, 'ec.key'), generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export(pem));

  const refused = await Promise.all([
    attest(id, 'true'),
    attest(id, 'true', '--key', 'other.key'),
    attest(id, 'true', '--key', 'ec.key'),
    attest(id, 'kill $$', '--check', 'lint'),
  ]);
  const causes = ['Say with --check', 'No policy trusts other.key', 'its type is ec', 'ended by SIGTERM'];
  expect(refused).toMatchObject(causes.map((cause) => ({ code: 1, stderr: saying(cause) })));
  expect((await proposalOf(server, id)).attestations).toEqual([]);
});

test('a lease is taken by its path from the root, and the command that it prints lands there', async () => {
  const clone = await server.seed('/leased', { a: 'a' }, 'dev');
  const lease = (...args: string[]) => server.cli(['lease', ...args], { as: 'dev', cwd: clone.dir });
  expect(await lease('take', 'a', '--exclusive')).toMatchObject({ code: 1, stderr: saying('such as /leased/a') });

  const { stdout } = await lease('take', '/leased/a', '--exclusive', '--reason', 'Splitting it');
  expect((await lease('list', '/leased')).stdout).toMatch(/exclusive +dev .* \/leased\/a +Splitting it/);
  await clone.commit({ a: 'changed' });
  await clone.git(.../: git (push .*)/.exec(stdout)[1].split(' '));
  expect(await lease('release', /^Lease (\d+)/.exec(stdout)[1])).toMatchObject({ code: 0 });
  expect((await server.api('GET', '/leases')).body.items).toEqual([]);
});
