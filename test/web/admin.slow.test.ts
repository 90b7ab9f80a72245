import type { Locator, Page } from 'playwright-core';
import { commitByApi, setPolicy } from '../proposals/support';
import { useServer } from '../support';
import { checked, offer } from '../trains/support';
import { checkLooks, MARKUP, see, useBrowser } from './support';

const server = useServer({ tokens: { dev: {}, keeper: { roles: ['admin'], paths: ['/docs'] } } });
const browser = useBrowser(server);

const press = (within: Page | Locator, name: string) => within.getByRole('button', { name, exact: true }).click();

async function confirm(page: Page, name: string, within: Page | Locator = page) {
  await press(within, name);
  await press(page.getByRole('dialog'), name);
}

async function takeSecret(page: Page) {
  const secret = await page
    .getByRole('dialog', { name: /The secret/ })
    .locator('pre')
    .textContent();
  await page.keyboard.press('Escape');
  return { secret };
}

test('a token is minted, edited, rotated and revoked, and the audit log tells of it', async () => {
  const me = (as: { secret: string }) => server.api('GET', '/me', undefined, { as });
  const page = await browser.open('/-/admin');
  await press(page, 'New token');
  await page.getByLabel('Name').fill('no spaces');
  await page.getByLabel('Writes in').fill('/a b\n/<img id=injected>');
  await press(page, 'Create');
  await see(page.getByRole('alert'), 'takes up to 64 letters');
  await checkLooks(page, 'token-form');
  await page.getByLabel('Name').fill('helper');
  await press(page, 'Create');
  const first = await takeSecret(page);
  expect((await me(first)).body).toMatchObject({
    kind: 'agent',
    roles: ['push'],
    paths: ['/a b', '/<img id=injected>'],
  });

  const row = page.getByRole('group', { name: 'helper' });
  await press(row, 'Edit');
  await page.getByRole('checkbox', { name: /^review/ }).check();
  await press(page, 'Save');
  await see(row, 'review');
  await checkLooks(page, 'tokens');
  await confirm(page, 'Rotate', row);
  const second = await takeSecret(page);
  expect([(await me(first)).status, (await me(second)).status]).toEqual([401, 200]);
  await confirm(page, 'Revoke', row);
  await see(row, 'revoked');
  expect((await me(second)).status).toBe(401);

  await page.getByRole('link', { name: 'Audit log' }).click();
  await page.getByText('token.created').first().click();
  await see(page, '/<img id=injected>');
  await checkLooks(page, 'audit');
  await page.getByLabel('Who').fill('nobody');
  await page.keyboard.press('Enter');
  await see(page, 'No entry matches.');
});

test("a policy's errors are marked on their lines, and an edit outlives a reload and another admin's save", async () => {
  const page = await browser.open('/-/admin/policies');
  await see(page, 'No directory has a policy');
  await page.getByLabel('Directory').fill('/api');
  await press(page, 'New policy');
  const field = page.getByLabel('Policy, in YAML');
  await field.fill('approvals:\n  min: 1\n  min: 2');
  await see(page, 'Line 3: Map keys must be unique');
  const text = `approvals:\n  min: 1\nrequiredChecks:\n  - name: test\n    run: echo '${MARKUP}'\n`;
  await field.fill(`${text}    retries: 99\ncolour: red`);
  await press(page, 'Save');
  await see(page, 'Line 6: requiredChecks.0.retries');
  await see(page, 'Line 7: colour: unknown key');

  await setPolicy(server, '/api', { approvals: { min: 2 } });
  await see(page, 'admin saved version 1 while you were editing');
  await checkLooks(page, 'policy');
  await field.fill(text);
  await page.reload();
  await press(page, 'Save');
  await see(page.getByRole('region', { name: 'History' }), MARKUP);
  expect((await server.api('GET', '/policies?path=/api')).body.items).toMatchObject([
    { version: 2, document: { approvals: { min: 1 } } },
  ]);
  await press(page, 'Edit from here');
  expect(await field.inputValue()).toBe('approvals:\n  min: 2\n');
  await page.getByRole('link', { name: 'Policies' }).click();
  await see(page, 'passes test');
  await checkLooks(page, 'policies');
});

test('pausing refuses new changes until the queue is resumed', async () => {
  const page = await browser.open('/-/admin');
  await confirm(page, 'Pause');
  await see(page, 'Queue paused');
  expect((await commitByApi(server, '/free', { a: '1' })).body.code).toBe('QUEUE_PAUSED');
  await confirm(page, 'Resume');
  await see(page, 'Queue open');
  expect((await commitByApi(server, '/free', { b: '2' })).status).toBe(200);
});

test('a token is offered only what it may do', async () => {
  const page = await browser.open('/-/admin', 'dev');
  await see(page, 'This page is for admins');
  expect(await page.getByRole('link', { name: 'Admin' }).count()).toBe(0);

  const keeper = await browser.open('/-/admin/policies?path=/elsewhere', 'keeper');
  await keeper.getByLabel('Policy, in YAML').fill('maxChangedFiles: 1');
  await press(keeper, 'Save');
  await see(keeper.getByRole('alert'), '/elsewhere');
  expect(await keeper.getByRole('button', { name: 'Pause' }).count()).toBe(0);
});

test('runners, mirrors and webhooks show how they are doing', async () => {
  const page = await browser.open('/-/admin/runners');
  await see(page, 'No runner is at work');
  const runner = await checked(server, '/tested');
  await offer(server, '/tested', 'a');
  const run = await runner.take();
  await see(page, `run ${run.id}: test of /tested`);
  await see(page, '1 of 8 jobs busy');
  await checkLooks(page, 'runners');
  await page.getByRole('link', { name: 'Mirrors' }).click();
  await see(page, 'There are no mirrors');

  // The server itself stands in for a host that refuses.
  const secret = '${env:SECRET}';
  server.options.env = { SECRET: `whsec_${Buffer.alloc(32, 1).toString('base64')}` };
  server.options.settings = {
    webhooks: [{ name: 'ci', url: `${server.url}/no-hook`, secret }],
    mirrors: [{ name: 'copy', path: '/free', url: `${server.url}/copy.git`, secret }],
  };
  await server.restart();
  await commitByApi(server, '/free', { c: '3' });
  await see(page.getByRole('group', { name: 'copy' }), 'in a row');
  await checkLooks(page, 'mirrors');
  await page.getByRole('link', { name: 'Webhooks' }).click();
  await see(page.getByRole('group', { name: 'ci' }), 'in a row');
  await checkLooks(page, 'webhooks');
  const position = async () => (await server.api('GET', '/webhooks')).body.items[0].position;
  const before = await position();
  await confirm(page, 'Skip the event');
  await page.getByRole('dialog').waitFor({ state: 'hidden' });
  expect(await position()).toBe(before + 1);
});
