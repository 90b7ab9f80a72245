import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { commitByApi, setPolicy, untilState } from '../proposals/support';
import { useServer } from '../support';
import { checkLooks, MARKUP, see, useBrowser } from './support';

const server = useServer({
  tokens: {
    dev: {},
    narrow: { roles: ['admin'], paths: ['/shop/src'], readPaths: ['/shop/src'] },
    twofold: { paths: ['/shop/src'], readPaths: ['/shop/src', '/wide'] },
  },
});
const browser = useBrowser(server);

const SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><script>alert(3)</script></svg>';
const CART = 'export const total = 1;\nexport const count = 2;\n';
const link = (page: Page, name: string | RegExp) => page.getByRole('link', { name }).first();
let proposal: number;

beforeAll(async () => {
  const shop = await server.seed('/shop', {
    'README.md': '# The shop\n\nSee [the cart](src/cart.ts). ![logo](./logo.svg) ![far](http://example.com/a.png)',
    'logo.svg': SVG,
    'data.bin': Buffer.from([0, 1, 2]),
    'src/cart.ts': CART,
  });
  await server.api('POST', '/tags', { path: '/shop', name: 'v1' });
  await setPolicy(server, '/shop', { branches: {}, deniedPaths: ['*.env'] });
  await shop.commit({ 'on-the-branch.txt': 'new' });
  await shop.push('HEAD:refs/heads/next');
  await server.api(
    'POST',
    '/leases',
    { scope: '/shop/src', mode: 'soft', ttlSeconds: 3600, reason: MARKUP },
    { as: 'dev' },
  );
  proposal = (await commitByApi(server, '/shop', { 'src/cart.ts': CART.replace('2', '22') }, { message: 'Count more' }))
    .body.id;
});

test("a directory's Git URL shows its files, README and rules, at any revision, and follows landings", async () => {
  const page = await browser.open('/shop.git');
  for (const text of ['The shop', `git clone ${server.url}/shop.git`, 'denies *.env', MARKUP, '[far]'])
    await see(page, text);
  await page.waitForFunction('document.querySelector("img[alt=logo]")?.naturalWidth === 40');
  const address = await page.getByAltText('logo').getAttribute('src');
  const loads = `new Promise((done) => Object.assign(new Image(), { src: '${address}#again', onload: () => done(true), onerror: () => done(false) }))`;
  expect(await page.evaluate(loads)).toBe(false);
  await checkLooks(page, 'directory');

  await commitByApi(server, '/shop', { 'fresh.txt': 'new' });
  await see(page, 'fresh.txt');
  await link(page, /^next/).click();
  await see(page, 'on-the-branch.txt');
  await link(page, /^v1/).click();
  await see(page, 'refs/tags/v1');
  await link(page, 'the cart').click();
  await see(page, 'count = 2;');
  await link(page, 'History').click();
  await link(page, /^Change README/).click();
  await see(page, '1 file changed in /shop/src/cart.ts');
});

test('search leads to a line, its blame to the proposal, and its history to the diff', async () => {
  const page = await browser.open('/-/code?path=/shop');
  await see(page, 'The shop');
  await page.keyboard.press('/');
  await page.keyboard.type('COUNT\n');
  await see(page, '1 line in 1 file');
  await checkLooks(page, 'search');
  await page.getByRole('button', { name: 'Match case' }).click();
  await see(page, 'No line matches');
  await page.getByRole('button', { name: 'Match case' }).click();
  await link(page, /count = 22/).click();
  await see(page.locator('.line.chosen'), 'count = 22');

  await link(page, 'Blame').click();
  expect(await page.locator('.line', { hasText: 'count = 22' }).getByRole('link').getAttribute('href')).toBe(
    `/-/proposals/${proposal}`,
  );
  await checkLooks(page, 'blame');
  await link(page, 'History').click();
  await see(page, /^Change README/);
  await checkLooks(page, 'history');
  await link(page, 'Count more').click();
  for (const text of ['1 file changed', `Proposal #${proposal}`, 'count = 22']) await see(page, text);
  await checkLooks(page, 'commit');
});

test('names, messages and files full of markup stay text', async () => {
  const name = '<img id=injected src=x onerror=alert(1)> 100%25 #?&+$(id)';
  const files = {
    [`${name}/README.md`]: `${MARKUP}\n\n[a script](javascript:alert(4))`,
    [`${name}/page.html`]: `${MARKUP}\u202e`,
  };
  await commitByApi(server, '/odd', files, { message: `${MARKUP}\n\n${MARKUP}` });
  const page = await browser.open('/-/code?path=/odd');
  await link(page, name).click();
  await see(page.getByRole('article'), MARKUP);
  expect(await page.getByRole('article').getByRole('link').count()).toBe(0);
  expect(await page.locator('.command pre').textContent()).toMatch(/^git clone [\w:/.%-]+$/);
  await link(page, 'page.html').click();
  await see(page, 'U+202E');
  const [download] = await Promise.all([page.waitForEvent('download'), link(page, 'Download').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe(`${MARKUP}\u202e`);
  await link(page, MARKUP).click();
  await see(page, '2 files changed');
  expect(await page.locator('h1').textContent()).toBe(MARKUP);
});

test('a long directory is listed whole, and can be walked by keyboard', async () => {
  await server.seed('/wide', Object.fromEntries(Array.from({ length: 1300 }, (_, index) => [`f${index}`, 'same'])));
  const page = await browser.open('/-/code?path=/wide');
  await page.getByPlaceholder('Filter 1,300 names').waitFor();
  expect(await page.locator('.listing .item').count()).toBeLessThan(100);
  await page.keyboard.type('ff999');
  for (const key of ['Escape', 'j', 'Enter']) await page.keyboard.press(key);
  await see(page, 'same');
  expect(page.url()).toContain('path=/wide/f999');
});

test('what cannot be shown says why', async () => {
  const page = await browser.open('/-/code?path=/shop/data.bin');
  await see(page, 'This file is binary');
  await page.goto('/-/code?path=/nowhere');
  await see(page, 'Nothing is at this path');
  await checkLooks(page, 'nowhere');
  await page.getByLabel('Revision').fill('no-such-tag');
  await page.keyboard.press('Enter');
  await see(page.getByRole('alert'), 'names no commit');
});

test('a limited token starts at its own directory, and is offered nothing that it would be refused', async () => {
  await setPolicy(server, '/shop/src', { approvals: { min: 1 } });
  const page = await browser.open('/-/no-page', 'narrow');
  const refused: string[] = [];
  page.on('response', (answer) => answer.status() === 403 && refused.push(answer.url()));
  await link(page, 'Inbox').click();
  await see(page, 'Nothing waits for you.');
  const { id } = (await commitByApi(server, '/shop/src', { 'tax.ts': 'rate = 7' }, { as: 'dev', message: 'Add tax' }))
    .body;
  await link(page, /Add tax/).click();
  await see(page, 'rate = 7');
  for (const key of ['v', 'a', 'Control+Enter']) await page.keyboard.press(key);
  await untilState(server, id, 'integrated');
  await see(page, 'Nothing waits for you.');
  await link(page, /Add tax/).click();
  await page.getByRole('status').getByRole('link').click();
  await link(page, 'Browse the code').click();
  await see(page, 'cart.ts');

  await link(page, 'Admin').click();
  await see(page, 'Version 1 by admin');
  expect(await page.getByRole('navigation', { name: 'Sections' }).getByRole('link').allTextContents()).toEqual([
    'Tokens',
    'Policies',
  ]);
  await link(page, 'Code').click();
  await see(page, `git clone ${server.url}/shop/src.git`);
  await page.keyboard.press('/');
  await page.keyboard.type('count\n');
  await link(page, /count = 22/).click();
  await link(page, 'Blame').click();
  await page.locator('.blame.first').first().waitFor();
  await link(page, 'History').click();
  await link(page, 'Count more').click();
  await see(page, '1 file changed');
  expect(refused).toEqual([]);

  await page.goto('/-/code?path=/shop/README.md');
  await see(page.getByRole('alert'), 'may not read');
  expect(await page.content()).not.toContain('The shop');
});

test('a limited token that reads several directories chooses among them', async () => {
  const page = await browser.open('/-/code', 'twofold');
  await see(page, '/wide');
  await link(page, '/shop/src').click();
  await see(page, 'cart.ts');
});
