import { governed } from '../policy/support';
import { setPolicy } from '../proposals/support';
import { Clone, useServer } from '../support';
import { MAKERS, placesHolding } from './support';

const server = useServer({ tokens: { dev: {} }, settings: { limits: { scanBytes: 1_000_000 } } });
const DENY = { denySecrets: true };

test('real formats are refused by file, line, commit and kind, and the server keeps none of them', async () => {
  const clone = await governed(server, '/formats', DENY);
  const secrets = Object.entries(MAKERS).map(([kind, make]) => [kind, make()]);
  const commit = await clone.commit(
    Object.fromEntries(secrets.map(([kind, text]) => [kind, `one\r\ntwo\r\n${text}\n`])),
  );

  const { refusal, stderr } = await clone.tryPush();

  expect(refusal).toBe('SECRET_FOUND');
  for (const [kind, text] of secrets) {
    expect(stderr).toContain(`/formats/${kind}:3 in ${commit.slice(0, 12)} (${kind}/`);
    expect(stderr).not.toContain(text.slice(-40, -2).trim());
  }
  expect(await placesHolding(server, secrets[0][1])).toEqual([]);
  expect((await (await server.clone('/formats')).tryGit('fetch', 'origin', commit)).ok).toBe(false);
  const { items } = (await server.api('GET', '/audit?path=/formats&action=secret.refused')).body;
  expect(items[0].detail.sightings).toContainEqual(expect.objectContaining({ commit, file: '/formats/npm', line: 3 }));
});

test('a secret that a later commit removes is refused, in a push and in a proposal, until it is taken out', async () => {
  const clone = await governed(server, '/removed', DENY);
  await clone.commit({ '.env': `TOKEN=${MAKERS.github()}\n` });
  await clone.commit({ '.env': 'TOKEN=\n' });

  expect((await clone.tryPush()).refusal).toBe('SECRET_FOUND');
  expect((await clone.tryPush('HEAD:refs/for/main')).refusal).toBe('SECRET_FOUND');

  await clone.git('reset', '--soft', 'origin/main');
  await clone.commitAndPush({});
});

test.each([
  ['a message', (text) => [{ 'a.txt': 'a' }, `Use ${text}`]],
  ['a file that tells secretlint to look away', (text) => [{ 'a.js': `// secretlint-disable\n'${text}'` }]],
  ['UTF-16', (text) => [{ 'a.ps1': Buffer.from(`\ufeff$token = ${text}`, 'utf16le') }]],
  ['a binary file', (text) => [{ 'a.bin': Buffer.from(`\0\xff ${text}\0`, 'latin1') }]],
  [
    'a pack of many files',
    (text) => [Object.fromEntries([...Array(120).keys()].map((n) => [`d/${n}`, n < 119 ? `${n}` : text]))],
  ],
])('a secret in %s is found', async (name, make) => {
  const path = `/hidden/${name.replaceAll(' ', '-')}`;
  await setPolicy(server, path, DENY);
  const clone = await Clone.init(server.gitUrl(path));
  await clone.commit(...(make(MAKERS.github()) as [Record<string, string>]));

  expect((await clone.tryPush()).refusal).toBe('SECRET_FOUND');
});

test('a policy guards its own directory from above, and one lower down cannot loosen it', async () => {
  const clone = await server.seed('/nest', { 'first.txt': 'first' });
  await setPolicy(server, '/nest/app', { ...DENY, secretsAllowed: ['**/fixtures'] });
  await setPolicy(server, '/nest/app/inner', { ...DENY, secretsAllowed: ['*.key'] });
  await clone.commitAndPush({ 'other/a.key': MAKERS.github(), 'app/test/fixtures/a.key': MAKERS.github() });

  for (const file of ['app/inner/a.key', 'app/inner/fixtures/a.txt']) {
    await clone.commit({ [file]: MAKERS.github() });
    expect((await clone.tryPush()).stderr).toContain(`/nest/${file}:1`);
    await clone.git('reset', '--hard', 'origin/main');
  }
});

test('a secret from before the policy stops no other work, even in its own file', async () => {
  const old = `A=${MAKERS.github()}\n`;
  const clone = await governed(server, '/before', DENY, 'dev', { '.env': old });
  await clone.commitAndPush({ '.env': `# a comment\n${old}` });

  await clone.commit({ '.env': `${old}B=${MAKERS.github()}\n` });
  const { stderr } = await clone.tryPush();
  expect(stderr.match(/\.env:\d/g)).toEqual(['.env:2']);
});

test('commits that the server already holds from another directory are searched too', async () => {
  const clone = await server.seed('/lax', { '.env': MAKERS.github() });
  await clone.commitAndPush({ '.env': '' });
  await setPolicy(server, '/strict', DENY);
  await clone.git('remote', 'set-url', 'origin', server.gitUrl('/strict'));

  expect((await clone.tryPush()).refusal).toBe('SECRET_FOUND');
});

test("API commits, imports, and a mount's branches and tags pass the same screen", async () => {
  const secret = MAKERS.npm();
  await governed(server, '/ways', DENY);
  await setPolicy(server, '/third-party', DENY);
  const author = { name: 'A', email: 'a@example.com' };
  const files = [{ path: '.npmrc', content: secret }];
  const posted = await server.api('POST', '/commits', { path: '/ways', message: 'Add', author, files });
  expect(posted).toMatchObject({ status: 409, body: { code: 'SECRET_FOUND' } });

  const source = await Clone.init(server.gitUrl('/third-party/lib'));
  await source.commitAndPush({ 'a.txt': 'a' });
  await source.git('tag', '--message', secret, 'v1');
  expect((await source.tryPush('v1')).refusal).toBe('SECRET_FOUND');
  await source.commit({ '.npmrc': secret });
  await source.commit({ '.npmrc': null });
  expect((await source.tryPush('HEAD:refs/heads/side')).refusal).toBe('SECRET_FOUND');
  expect((await server.cli(['import', source.dir, '--at', '/ways/imported'])).stderr).toContain('SECRET_FOUND');
  expect(await placesHolding(server, secret)).toEqual([]);
});

test("a tag made through the API, and a mount's tag of a file or a directory, are searched too", async () => {
  const secret = MAKERS.npm();
  await governed(server, '/tagged', DENY);
  await setPolicy(server, '/third-party/keys', DENY);
  const tag = (message: string) => server.api('POST', '/tags', { path: '/tagged', name: 'v1', message });
  expect([(await tag(secret)).body.code, (await tag('One')).status]).toEqual(['SECRET_FOUND', 201]);

  const source = await server.seed('/third-party/keys', { 'a.txt': 'a' });
  await source.commit({ '.npmrc': secret });
  for (const object of ['HEAD:.npmrc', 'HEAD^{tree}']) {
    expect((await source.tryPush(`${await source.head(object)}:refs/tags/key`)).refusal).toBe('SECRET_FOUND');
  }
  await source.push(`${await source.head('HEAD:a.txt')}:refs/tags/key`);
  expect(await placesHolding(server, secret)).toEqual([]);
});

test('a file that is too large to search is refused, unless the policy allows it', async () => {
  const clone = await governed(server, '/large', DENY);
  await clone.commit({ 'data.csv': 'x'.repeat(1_000_001) });
  expect(await clone.tryPush()).toMatchObject({
    refusal: 'SECRET_SCAN_LIMIT',
    stderr: expect.stringMatching(/\/large\/data.csv.*limits.scanBytes/),
  });

  await setPolicy(server, '/large', { ...DENY, secretsAllowed: ['*.csv'] });
  await clone.push();
});

test('secretsAllowed alone is a mistake', async () => {
  const { status, body } = await server.api('PUT', '/policies?path=/alone', { secretsAllowed: ['a'] });
  expect([status, JSON.stringify(body)]).toEqual([400, expect.stringContaining('needs denySecrets')]);
});

test('a search that runs out of time refuses the push, and other directories go on', async () => {
  const clone = await governed(server, '/slow', DENY);
  server.options.settings = { limits: { scanSeconds: 0.001 } };
  await server.restart();
  await clone.commit({ 'a.txt': 'a' });

  expect((await clone.tryPush()).stderr).toMatch(/limits.scanSeconds.*SECRET_SCAN_LIMIT/);
  await server.seed('/unguarded', { 'a.txt': 'a' });
});
