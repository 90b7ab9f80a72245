import { createServer, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { commitAndPropose, commitByApi, proposalOf } from '../proposals/support';
import { useServer } from '../support';
import { checkLooks, see, useBrowser } from './support';

const PUBLIC_URL = 'https://git.example.com';
const server = useServer({ settings: { publicUrl: `${PUBLIC_URL}/` }, tokens: { ann: { roles: ['push', 'review'] } } });
const browser = useBrowser(server);

const listeners: Server[] = [];
afterAll(() => listeners.forEach((one) => one.close().closeAllConnections()));

async function listen(listener: Server) {
  listeners.push(listener);
  await new Promise<void>((resolve) => listener.listen(0, '127.0.0.1', resolve));
  return `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
}

const mint = async (name: string) => (await server.api('POST', '/tokens', { name })).body as { secret: string };
const draft = async (title: string) =>
  (await commitByApi(server, '/app', { 'a.txt': title }, { as: 'ann', message: title, draft: true })).body;

async function cookieOf(secret: string) {
  const { headers } = await server.api('POST', '/session', { secret }, { as: null });
  return headers.get('set-cookie').split(';')[0];
}
const me = (Cookie: string) => server.api('GET', '/me', undefined, { as: null, headers: { Cookie } });

test('the link from trunkline open signs in once, and a new server teaches the first push', async () => {
  const link = (await server.cli(['open'])).stdout.trim();
  expect(link).toMatch(`${PUBLIC_URL}/-/#code=`);

  const page = await browser.open(link.replace(PUBLIC_URL, ''), null);
  await see(page, 'Land your first change');
  await checkLooks(page, 'first-push');
  expect(page.url()).toBe(`${server.url}/-/`);
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: 'Strict' }]);

  await see(await browser.open(link.replace(PUBLIC_URL, ''), null), 'has expired or was used');
});

test('a pasted token signs in and is kept nowhere, and signing out ends the session', async () => {
  const page = await browser.open('/', null);
  await page.getByLabel('Token').fill('wrong');
  await page.keyboard.press('Enter');
  await see(page, 'That token is not valid');
  await checkLooks(page, 'sign-in');

  await page.getByLabel('Token').fill(` ${server.secret('ann')} `);
  await page.keyboard.press('Enter');
  await see(page, 'Nothing waits for you');
  const state = await page.context().storageState();
  expect(JSON.stringify([state, await page.evaluate('({ ...sessionStorage })')])).not.toContain(server.secret('ann'));

  await page.getByRole('button', { name: 'Sign out' }).click();
  await see(page, 'Sign in to Trunkline');
  expect((await me(`${state.cookies[0].name}=${state.cookies[0].value}`)).status).toBe(401);
});

test('a session ends when its token is revoked or rotated, and an open page notices', async () => {
  const page = await browser.open('/-/', await mint('leaver'));
  await see(page, 'Nothing waits for you');
  await server.api('DELETE', '/tokens/leaver');
  await draft('Wake the page');
  await see(page, 'Your session has ended');

  const cookie = await cookieOf((await mint('rotated')).secret);
  expect((await me(cookie)).body.name).toBe('rotated');
  await server.api('POST', '/tokens/rotated/rotate', {});
  expect((await me(cookie)).status).toBe(401);
});

test('an old link and an old session are refused, and a session cannot renew itself', async () => {
  const Cookie = await cookieOf(server.secret('ann'));
  const headers = { Cookie, Origin: server.url };
  expect((await server.api('POST', '/session/links', {}, { as: null, headers })).status).toBe(401);

  const [, code] = (await server.api('POST', '/session/links')).body.url.split('#code=');
  expect((await me(`trunkline_session=${code}`)).status).toBe(401);
  await server.sql('UPDATE sessions SET expires_at = now()');
  expect((await server.api('POST', '/session', { secret: code }, { as: null })).status).toBe(401);
  expect((await me(Cookie)).status).toBe(401);
});

test('a page from elsewhere cannot use the session', async () => {
  const { id } = await draft('Stay open');
  const close = `${server.url}/api/v1/proposals/${id}/close`;
  const form = `<form method=post action="${close}"><button>Win a prize</button></form>`;
  const elsewhere = await listen(createServer((_, answer) => answer.setHeader('Content-Type', 'text/html').end(form)));
  const page = await browser.open(elsewhere, 'ann');

  await page.evaluate(`fetch('${close}', { method: 'POST', mode: 'no-cors', credentials: 'include' }).then(() => {})`);
  await page.getByRole('button').click();
  await see(page, 'FOREIGN_ORIGIN');
  // Browsers send no Sec-Fetch-Site to a remote host without TLS.
  const Cookie = await cookieOf(server.secret('ann'));
  for (const headers of [{ Cookie }, { Cookie, Origin: elsewhere }, { Cookie, Origin: 'null' }]) {
    expect((await server.api('POST', `/proposals/${id}/close`, {}, { as: null, headers })).status).toBe(403);
  }
  expect((await proposalOf(server, id)).state).toBe('open');

  const headers = { Cookie, Origin: PUBLIC_URL };
  expect((await server.api('POST', `/proposals/${id}/close`, {}, { as: null, headers })).body.state).toBe('closed');
});

test('the pages are live through a proxy that deals requests to two gateways', async () => {
  const gateways = [server.url, (await server.spawn('gateway').ready()).url];
  let turn = 0;
  const proxy = createServer((asked, answer) => {
    const url = new URL(asked.url, gateways[turn++ % 2]);
    const relayed = request(url, { method: asked.method, headers: { ...asked.headers, host: url.host } }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode, reply.headers)),
    );
    asked.pipe(relayed).on('error', () => answer.destroy());
    answer.on('close', () => relayed.destroy());
  });
  const page = await browser.open('/', null, await listen(proxy));
  await page.getByLabel('Token').fill(server.secret('ann'));
  await page.keyboard.press('Enter');
  await see(page, 'Nothing waits for you');

  await draft('Come through the proxy');
  await see(page, 'Come through the proxy');
});

test("a push prints its proposal's address, and a browser at a Git URL is sent to that directory", async () => {
  const { id, stderr } = await commitAndPropose(await server.clone('/app/web'), { 'a.txt': 'a' });
  expect(stderr).toContain(`${PUBLIC_URL}/-/proposals/${id}`);

  const get = (path: string, Accept: string) => fetch(server.url + path, { headers: { Accept }, redirect: 'manual' });
  expect((await get('/app/web.git', 'text/html')).headers.get('location')).toBe('/-/code?path=%2Fapp%2Fweb');
  expect((await get('/app/web.git', '*/*')).status).toBe(404);
  expect((await get('/-/assets/..%2Findex.html', '*/*')).status).toBe(404);
  expect((await get('/-/', '*/*')).headers.get('content-security-policy')).toContain("default-src 'none'");
});

test('a server that lets anyone read shows its pages to a guest, who can then sign in', async () => {
  const { id } = await draft('Read by anyone');
  server.options.settings = { auth: { anonymousRead: true } };
  await server.restart();
  const page = await browser.open(`/-/proposals/${id}`, null);
  await see(page.locator('ins'), 'Read by anyone');
  expect(await page.getByRole('button', { name: /Land|Comment/ }).count()).toBe(0);

  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByLabel('Token').fill(server.secret('ann'));
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Land' }).waitFor();
  await server.api('POST', `/proposals/${id}/close`);
  await see(page, 'Closed');
});
