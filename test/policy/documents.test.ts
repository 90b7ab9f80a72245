import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Issuer, setPolicy, untilState } from '../proposals/support';
import { useServer } from '../support';
import { audited, blockedOn, governed, TOKENS } from './support';

const server = useServer({ tokens: { ...TOKENS, local: { roles: ['admin'], paths: ['/local'] } } });
const REVIEWED = { approvals: { min: 1 } };
const trustedIssuers = [new Issuer('ci').trusted];

const inForce = async (path: string) => (await server.api('GET', `/policies?path=${path}`)).body.items;

function setFrom(path: string, text: string) {
  writeFileSync(join(server.home, 'policy.yaml'), text);
  return server.cli(['policy', 'set', path, 'policy.yaml']);
}

describe('a policy stays as it was', () => {
  beforeAll(() => setPolicy(server, '/kept', REVIEWED));
  afterEach(async () => expect(await inForce('/kept')).toMatchObject([{ version: 1, document: REVIEWED }]));

  test.each([
    ['approval: unknown key', { approval: { min: 1 } }],
    ['approvals.minimum: unknown key', { approvals: { minimum: 1 } }],
    ['approvals:', { approvals: null }],
    ['approvals.min:', { approvals: { min: '2' } }],
    ['approvals.min:', { approvals: { min: -1 } }],
    ['approvals.min: is more than', { approvals: { min: 2, approvers: ['lead', 'lead'] } }],
    ['approvals.minForAgents: is more than', { approvals: { minForAgents: 2, approvers: ['lead'] } }],
    ['integrators:', { integrators: [] }],
    ['allowedAuthors.0:', { allowedAuthors: ['dev, lead'] }],
    ['deniedPaths:', { deniedPaths: '**/.env' }],
    ['deniedPaths.1: is relative', { deniedPaths: ['a', '/kept/b'] }],
    ['deniedPaths.0: Too big', { deniedPaths: ['a'.repeat(100_000)] }],
    ['protectedPaths.0.glob: Too big', { protectedPaths: [{ glob: '['.repeat(1_000_000) }] }],
    ['protectedPaths.0.glob:', { protectedPaths: [{ min: 1 }] }],
    ['agentAutonomy.paths.0: cannot be negated', { agentAutonomy: { paths: ['!src'] } }],
    ['trustedIssuers: must name', { requiredChecks: [{ name: 'test' }] }],
    ['trustedIssuers.0.publicKey:', { trustedIssuers: [{ name: 'ci', publicKey: 'ssh-ed25519 AAAA' }] }],
    ['requiredChecks.0.issuers: cd is not', { requiredChecks: [{ name: 'test', issuers: ['cd'] }], trustedIssuers }],
    ['requiredChecks.0.bind:', { requiredChecks: [{ name: 'test', bind: 'tree' }], trustedIssuers }],
    ['requiredChecks.1.name:', { requiredChecks: [{ name: 'test' }, { name: 'test' }], trustedIssuers }],
    ['requireAgentProvenance:', { requireAgentProvenance: 'yes' }],
    ['maxChangedFiles:', { maxChangedFiles: 1.5 }],
    ['expected object', []],
    ['expected object', null],
    ['The body is empty', undefined],
  ])('after the refusal "%s"', async (cause, document) => {
    const { status, body } = await server.api('PUT', '/policies?path=/kept', document);
    expect([status, body.detail]).toEqual([400, expect.stringContaining(cause)]);
  });

  test('when it is set from a file that holds no rule', async () => {
    expect(await setFrom('/kept', '\ufeff# To be written\r\n')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('holds no rule'),
    });
  });

  test('when a reviewer, or an admin of another directory, tries to lift it', async () => {
    for (const as of ['lead', 'local'])
      expect(await server.api('PUT', '/policies?path=/kept', {}, { as })).toMatchObject({ status: 403 });
  });

  test('when the same rules are saved another way', async () => {
    const saved = await setFrom('/kept/', '\ufeff# Rules\r\n\r\napprovals:\r\n  min: 1\r\n');
    expect(saved).toMatchObject({ code: 0, stdout: 'The policy of /kept is at version 1.\n' });
    expect(saved.stderr).toContain('/kept holds no files yet');
  });
});

test('every version is kept with its author, and lifting a policy is one more', async () => {
  await setPolicy(server, '/local', REVIEWED);
  await server.api('PUT', '/policies?path=/local', { maxChangedFiles: 3 }, { as: 'local' });
  expect((await server.cli(['policy', 'remove', '/local'])).stdout).toBe('Lifted the policy of /local.\n');
  expect(await server.cli(['policy', 'remove', '/lokal'])).toMatchObject({ code: 1 });

  expect(await inForce('/local')).toEqual([]);
  expect(
    JSON.parse((await server.cli(['policy', 'history', '/local', '--json'], { as: 'dev' })).stdout).items,
  ).toMatchObject([
    { version: 3, author: 'admin' },
    { version: 2, author: 'local', document: { maxChangedFiles: 3 } },
    { version: 1, author: 'admin', document: REVIEWED },
  ]);
  expect(await audited(server, '/local', 'policy')).toEqual(
    ['admin', 'local', 'admin'].map((name) => `${name} policy.changed`),
  );
});

test('the policies of a directory are those at, above and below it', async () => {
  for (const path of ['/a', '/a/b', '/a/b/c', '/a/b-c', '/a/b0', '/ab']) await setPolicy(server, path, REVIEWED);
  expect((await inForce('/a/b')).map(({ path }) => path)).toEqual(['/a', '/a/b', '/a/b/c']);
});

test('a change of policy frees what waits, or rejects it, by itself', async () => {
  const freed = await blockedOn(server, ['approval'], await governed(server, '/changed/app', REVIEWED), { a: 'a' });
  const barred = await blockedOn(server, ['approval'], await server.clone('/changed/app', 'other'), { b: 'b' });

  await setPolicy(server, '/changed', { deniedPaths: ['app/b'] });
  expect((await untilState(server, barred.id, 'rejected')).refusal.code).toBe('POLICY_DENIED');
  await setPolicy(server, '/changed/app', {});
  await untilState(server, freed.id, 'integrated');
  expect(await server.files('/changed/app')).toEqual(['a', 'first.txt']);
});
