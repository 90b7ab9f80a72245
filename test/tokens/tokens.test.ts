import { createHash } from 'node:crypto';
import { until, useServer } from '../support';
import { holdRound, queuePush } from '../operations/support';

const server = useServer({
  settings: { logLevel: 'debug' },
  tokens: { 'docs-admin': { roles: ['admin'], paths: ['/docs'] } },
});
const mint = async (wanted, as = 'admin') => (await server.api('POST', '/tokens', wanted, { as })).body;
const stateOf = async (name) => (await server.api('GET', '/tokens')).body.items.find((one) => one.name === name).state;

test('a minted token pushes inside its paths, and its secret is neither stored nor logged', async () => {
  const { stdout } = await server.cli([
    'token',
    'create',
    'writer',
    '--kind',
    'agent',
    '--path',
    'docs/',
    '--ttl',
    '2h',
  ]);
  const writer = { secret: stdout.trim() };
  const clone = await server.clone('/docs', writer);
  await clone.commit({ 'a.md': 'a' });
  const { operationId } = await clone.push();
  await expect(server.seed('/docsite', { a: '1' }, writer)).rejects.toThrow('OUT_OF_SCOPE');

  const [row] = await server.sql(
    "SELECT *, (expires_at - created_at)::interval minute::text AS life FROM tokens WHERE name = 'writer'",
  );
  expect(row).toMatchObject({ kind: 'agent', paths: ['/docs'], roles: ['push'], life: '02:00:00' });
  expect(row.secret_hash).toEqual(createHash('sha256').update(writer.secret).digest());
  const listed = (await server.cli(['token', 'list'])).stdout;
  expect(listed).toMatch(/writer +valid +agent +push +minted/);

  const logged = await until(() => server.main.output.split('\n').find((line) => line.includes('operation done')));
  expect(JSON.parse(logged)).toMatchObject({ level: 'info', operationId, path: '/docs', requester: 'writer' });
  const everything = JSON.stringify([
    server.main.output,
    listed,
    await server.sql('SELECT * FROM audit_log, operations'),
  ]);
  for (const secret of [writer.secret, btoa(`git:${writer.secret}`), server.secret()])
    expect(everything).not.toContain(secret);
});

test('a token stops working when it expires', async () => {
  const brief = await mint({ name: 'brief', ttlSeconds: 1 });
  await until(async () => (await server.api('GET', '/queue', undefined, { as: brief })).status === 401);
  expect(await stateOf('brief')).toBe('expired');
});

test('a name is never used twice', async () => {
  const racing = await Promise.all([mint({ name: 'once' }), mint({ name: 'once' })]);
  expect(racing.map(({ code }) => code).sort()).toEqual(['TOKEN_NAME_TAKEN', undefined]);
  expect(await server.cli(['token', 'revoke', 'once'])).toMatchObject({ code: 0, stdout: 'Revoked once.\n' });
  expect(await stateOf('once')).toBe('revoked');
  for (const name of ['once', 'docs-admin', 'anonymous']) expect(await mint({ name })).toMatchObject({ status: 409 });
  expect((await server.api('DELETE', '/tokens/docs-admin')).body.code).toBe('TOKEN_FROM_SETTINGS');
  expect((await server.api('DELETE', '/tokens/on')).status).toBe(404);
});

test.each([
  { name: 'a b' },
  { path: ['/a'] },
  { paths: [] },
  { paths: [''] },
  { paths: ['/a/..'] },
  { roles: ['root'] },
  { ttlSeconds: 0 },
])('a token with %j is a bad request', async (wrong) =>
  expect(await mint({ name: 'wrong', ...wrong })).toMatchObject({ status: 400 }),
);

test('an admin of one directory mints and revokes only inside it', async () => {
  expect(await mint({ name: 'inside' }, 'docs-admin')).toMatchObject({ paths: ['/docs'] });
  expect(await mint({ name: 'wider', paths: ['/docs', '/app'] }, 'docs-admin')).toMatchObject({ code: 'OUT_OF_SCOPE' });
  await mint({ name: 'everywhere' });
  const revoke = (name) => server.api('DELETE', `/tokens/${name}`, undefined, { as: 'docs-admin' });
  expect([(await revoke('inside')).status, (await revoke('everywhere')).status]).toEqual([200, 403]);
});

test('a push whose token is revoked while it waits does not land, even if an admin retries it', async () => {
  const clone = await server.clone('/late', await mint({ name: 'late' }));
  const round = await holdRound(server, '/ahead');
  const { id, pushed } = await queuePush(server, '/late', clone);
  const revoked = server.api('DELETE', '/tokens/late');
  await until(
    async () =>
      (await server.sql("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"))
        .length > 0,
  );
  expect(await round.release()).toMatchObject({ ok: true });

  expect((await revoked).status).toBe(200);
  expect(await pushed).toMatchObject({ refusal: 'TOKEN_REVOKED' });
  expect((await server.api('POST', `/operations/${id}/retry`)).body).toMatchObject({ code: 'TOKEN_REVOKED' });
  expect(await server.tip('/late')).toBeUndefined();
});

test('tokens and the audit log page without a gap', async () => {
  for (const name of ['page-a', 'page-b']) await mint({ name });
  for (const list of ['/tokens?', '/audit?action=token&']) {
    const { items } = (await server.api('GET', list)).body;
    const first = (await server.api('GET', `${list}limit=1`)).body;
    expect([...first.items, ...(await server.api('GET', `${list}cursor=${first.next}`)).body.items]).toEqual(items);
  }
  expect((await server.cli(['audit', '--action', 'token.created', '--limit', '1'])).stdout).toMatch(
    /admin +token.created.*page-b.*\nFor more/,
  );
});

test.each([
  "UPDATE audit_log SET actor = 'nobody'",
  'DELETE FROM audit_log',
  'TRUNCATE audit_log',
  'SET session_replication_role = replica; DELETE FROM audit_log',
])('the database refuses %s', (statement) => expect(server.sql(statement)).rejects.toThrow('append-only'));
