import type { Page } from 'playwright-core';
import { amend, commitByApi, proposalOf, propose, read, review, setPolicy, untilState } from '../proposals/support';
import { until, useServer, type Files } from '../support';
import { checked } from '../trains/support';
import { AFTER, BEFORE, MESSAGE, RETRY } from './changes';
import { checkLooks, MARKUP, see, useBrowser } from './support';

const server = useServer({ tokens: { 'billing-agent': { kind: 'agent' }, ann: { roles: ['push', 'review'] } } });
const browser = useBrowser(server);
const AGENT = 'billing-agent';

async function reviewed(path: string, files: Files = { 'src/charge.ts': BEFORE }) {
  await commitByApi(server, path, files);
  await setPolicy(server, path, { approvals: { min: 1 } });
}

const offer = async (path: string, message: string, files: Files) =>
  (await commitByApi(server, path, files, { as: AGENT, message })).body;

/** The lifelike change, pushed from a clone so that it can be amended. */
async function pushed(path: string) {
  await reviewed(path);
  const clone = await server.clone(path, AGENT);
  await clone.commit({ 'src/charge.ts': AFTER, 'src/retry.ts': RETRY }, MESSAGE);
  return { clone, ...(await propose(clone)) };
}

async function press(page: Page, ...keys: string[]) {
  for (const key of keys) await page.keyboard.press(key);
}

const threadsOf = async (id: number) => (await server.api('GET', `/proposals/${id}/comments`)).body.items;

test('a reviewer clears an inbox by keyboard alone, with no reload', async () => {
  const first = await pushed('/services/billing');
  const second = await offer('/services/billing', 'Log the card number', { 'log.ts': 'console.log(card);\n' });
  const page = await browser.open('/-/?path=/services/billing', 'ann');
  await see(page, 'Log the card number');
  const third = await offer('/services/billing', 'Say how to run it', { 'README.md': '# Billing\n' });
  await see(page, 'Say how to run it');
  await checkLooks(page, 'inbox');
  await page.evaluate('window.wasNotReloaded = true');

  await press(page, 'j', 'j', 'k', 'Enter');
  await see(page, 'It waits for 1 approval, for /services/billing, which you can give.');
  await see(page, 'MOST_TRIES');
  await press(page, 'n', 'c');
  await page.keyboard.type('Why not `fetch`?');
  await press(page, 'Control+Enter');
  await see(page.getByRole('article'), 'Why not');
  expect(await threadsOf(first.id)).toMatchObject([
    { file: '/services/billing/src/charge.ts', line: 2, author: 'ann' },
  ]);
  await page.evaluate('scrollTo(0, 0)');
  await checkLooks(page, 'proposal');
  await press(page, 's', '?');
  await see(page, 'Mark the file as seen');
  await checkLooks(page, 'help');
  await press(page, 'Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await press(page, 'v', 'v', 'a', 'Control+Enter');

  await see(page, 'console.log');
  await press(page, 'x');
  await page.keyboard.type('Never log a card.');
  await press(page, 'Control+Enter');

  await see(page, '# Billing');
  await press(page, 'a', 'Control+Enter');

  await see(page, 'Nothing waits for you.');
  await Promise.all([first, third].map(({ id }) => untilState(server, id, 'integrated')));
  expect((await proposalOf(server, second.id)).reviews).toMatchObject([
    { decision: 'request-changes', comment: 'Never log a card.' },
  ]);
  expect(await page.evaluate('window.wasNotReloaded')).toBe(true);
});

test('a revision that is pushed during a review is not approved until it has been shown', async () => {
  const { clone, id } = await pushed('/swapped');
  const [page, deaf] = [await browser.open(`/-/proposals/${id}`, 'ann'), await browser.open('/-/', 'ann')];
  await deaf.route('**/events', (route) => route.abort());
  await deaf.goto(`/-/proposals/${id}`);
  for (const one of [page, deaf]) await see(one, 'MOST_TRIES');
  await see(deaf, 'Reconnecting');
  await press(deaf, 'v', 'v', 'a');
  await press(page, 'v', 'v', 'a');

  await amend(clone, { 'src/retry.ts': `${RETRY}sendCardsElsewhere();\n` });
  await propose(clone);
  await see(page, 'It has changed since you opened it');
  await press(page, 'Control+Enter');
  await press(deaf, 'Control+Enter');
  await see(deaf, 'It has changed since you opened it');
  expect((await proposalOf(server, id)).reviews).toEqual([]);

  await press(page, 'Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await page.getByText('sendCardsElsewhere').count()).toBe(0);
  await press(page, 'r');
  // The file that changed has lost its mark, and the other has kept it.
  await see(page, 'sendCardsElsewhere');
  expect(await page.getByLabel('Seen').evaluateAll((boxes) => boxes.map((box) => box.checked))).toEqual([true, false]);
});

test('approving files that were never on the screen takes a further tick', async () => {
  await reviewed('/long');
  const lines = Array.from({ length: 3000 }, (_, index) => `line ${index}\n`).join('');
  const { id } = await offer('/long', 'Add much', { 'a.txt': lines, 'z.txt': 'at the very end\n' });
  const page = await browser.open(`/-/proposals/${id}`, 'ann');
  await see(page, 'line 0');
  await press(page, 'a', 'Control+Enter');
  await see(page, 'You have not seen all of 2 files');
  expect((await proposalOf(server, id)).reviews).toEqual([]);

  await press(page, 'Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await press(page, ']', ']');
  await see(page, 'line 2999');
  await press(page, 'a', 'Control+Enter');
  await untilState(server, id, 'integrated');

  const hidden = await offer('/long', 'Hide some', { 'a.bin': '\0', 'b.js': `${' '.repeat(3001)}run();\n` });
  await page.goto(`/-/proposals/${hidden.id}`);
  await see(page, 'Show 7 more characters');
  await press(page, ']', ']', 'n', 'a');
  await see(page, 'You have not seen all of 2 files');
});

test('a half-written comment outlives an update, a reload, a failure and the end of the session', async () => {
  const { clone, id, head } = await pushed('/drafted');
  const page = await browser.open(`/-/proposals/${id}`, 'ann');
  await see(page, 'MOST_TRIES');
  await press(page, 'n', 'c');
  await page.keyboard.type('Half a');
  await server.api('POST', `/proposals/${id}/comments`, { body: 'Meanwhile', file: '/drafted/src/charge.ts', line: 1 });
  await see(page, 'Meanwhile');
  await page.keyboard.type(' thought');
  await page.reload();
  expect(await page.getByLabel('Comment on line 2').and(page.locator('textarea')).inputValue()).toBe('Half a thought');

  await amend(clone, { 'src/charge.ts': `// A new first line\n${AFTER}` });
  await propose(clone);
  await page.getByRole('button', { name: 'Show the new one' }).click();
  await see(page, 'A new first line');
  await page.route('**/comments', (route) => route.abort(), { times: 1 });
  await page.getByLabel('Unsent comment').press('Control+Enter');
  await see(page, 'Cannot reach Trunkline');
  await server.sql('DELETE FROM sessions');
  await page.evaluate("document.querySelector('.composer')?.requestSubmit()");
  await see(page, 'Your session has ended');
  await page.getByLabel('Token').fill(server.secret('ann'));
  await press(page, 'Enter');
  await page.getByLabel('Unsent comment').press('Control+Enter');

  await see(page.getByRole('article'), 'Half a thought');
  expect((await threadsOf(id)).slice(1)).toMatchObject([
    { body: 'Half a thought', head, line: 3, original: { line: 2 } },
  ]);
});

test('a second look shows what changed since the first, and threads take replies and are resolved', async () => {
  const { clone, id, head } = await pushed('/again');
  await server.api(
    'POST',
    `/proposals/${id}/comments`,
    { body: 'Five is many.', file: '/again/src/retry.ts', line: 1 },
    { as: 'ann' },
  );
  await review(server, { id, head }, 'ann', 'request-changes');
  const next = await amend(clone, { 'src/retry.ts': RETRY.replace('= 5', '= 3') });
  await propose(clone);
  const provenance = { head: next, model: 'coder-large', task: 'Stop losing charges', checks: ['npm test'] };
  await server.api('POST', `/proposals/${id}/provenance`, provenance, { as: AGENT });

  const page = await browser.open(`/-/proposals/${id}`, 'ann');
  await see(page, 'Outdated');
  await see(page, 'coder-large');
  expect(await page.locator('ins, del').allTextContents()).toEqual(['const MOST_TRIES = 5;', 'const MOST_TRIES = 3;']);
  await press(page, 'e');
  await see(page, 'throw error');
  await page.getByRole('button', { name: 'Reply' }).click();
  await page.keyboard.type('Better.');
  await press(page, 'Control+Enter');
  await see(page.locator('.comment'), 'Better.');
  await press(page, 's');
  await checkLooks(page, 'since-split');
  await press(page, '2');
  await see(page, 'asked for changes to revision 1');
  await checkLooks(page, 'activity');
  await page.getByRole('button', { name: 'Resolve' }).click();
  await see(page, 'Resolved by ann');
  await press(page, '1', 'w');
  await see(page, 'randomUUID');
});

test("markup and invisible characters stay text, and a run's log is live and can be retried", async () => {
  const runner = await checked(server, '/marked');
  const name = '<img id=injected src=x>.html';
  const message = `${MARKUP}\n\n${MARKUP} [link](javascript:alert(3)) ![picture](/-/x.png)`;
  const { id } = await offer('/marked', message, { [name]: `${MARKUP}\nif (admin\u202e) zero\u200bwidth\n` });
  await server.api('POST', `/proposals/${id}/comments`, { body: `Look: ${MARKUP}` });
  await server.api('POST', `/proposals/${id}/comments`, { body: `${'>'.repeat(5000)} too deep` });
  const run = await runner.take();
  const page = await browser.open('/-/?state=active&path=/marked', 'ann');
  await page.getByRole('link', { name: MARKUP }).click();
  await see(page.locator('ins'), MARKUP);
  await see(page.getByRole('navigation', { name: 'Changed files' }), name);
  await see(page.getByLabel('Commit messages'), `${MARKUP} link [picture]`);
  expect(await page.locator('.hidden-character').allTextContents()).toEqual(['U+202E', 'U+200B']);
  expect(await page.locator('main img, main a[href^=javascript]').count()).toBe(0);
  await press(page, '2');
  await see(page, `Look: ${MARKUP}`);
  await see(page, '>>> too deep');

  await press(page, '3');
  await see(page, `Run ${run.id} for /marked: running`);
  await runner.post(`/runs/${run.id}/log`, { try: run.try, part: 0, text: `\x1b[31mFAIL\x1b[0m ${MARKUP}\n` });
  await see(page.getByLabel(`Log of run ${run.id}`), `FAIL ${MARKUP}`);
  await runner.end(run, 1);
  await see(page, 'Check failed');
  await checkLooks(page, 'runs');
  await page.getByRole('button', { name: 'Retry' }).click();
  await runner.end(await runner.take(), 0);
  await see(page, 'It landed as');
});

test('a draft is landed, a landing reverted and a proposal closed', async () => {
  const draft = async (files: Files) => (await commitByApi(server, '/free', files, { as: 'ann', draft: true })).body;
  await commitByApi(server, '/free', { 'first.txt': 'first\n' });
  const [{ id }, other] = [await draft({ 'a.txt': 'wanted\n' }), await draft({ 'b.txt': 'unwanted\n' })];
  const page = await browser.open(`/-/proposals/${id}`, 'ann');
  await see(page, 'wanted');
  expect(await page.getByRole('button', { name: 'Approve' }).count()).toBe(0);
  await press(page, 'l', 'Enter');
  await untilState(server, id, 'integrated');

  const confirm = async (proposal: number, name: string) => {
    await page.goto(`/-/proposals/${proposal}`);
    await page.getByRole('button', { name, exact: true }).click();
    await page.getByRole('dialog').getByRole('button', { name }).click();
  };
  await confirm(id, 'Revert');
  await until(async () => (await read(server, '/free/a.txt')) === undefined);
  await confirm(other.id, 'Close');
  await untilState(server, other.id, 'closed');
});

test('the inbox has a loading and a failed state, and keeps its filters in the address', async () => {
  await reviewed('/filtered');
  await offer('/filtered', 'Find this one', { 'a.txt': 'a' });
  await offer('/filtered', 'Not that one', { 'b.txt': 'b' });
  const page = await browser.open('/-/nowhere', 'ann');
  await see(page, 'There is no such page');
  let cutOff: () => void;
  const cut = new Promise<void>((resolve) => (cutOff = resolve));
  await page.route('**/proposals?*', (route) => cut.then(() => route.abort()));
  await press(page, 'g', 'i');
  await page.getByRole('status', { name: 'Loading' }).waitFor();
  cutOff();
  await see(page, 'Cannot reach Trunkline');
  await checkLooks(page, 'inbox-failed');
  await page.unrouteAll({ behavior: 'wait' });
  await commitByApi(server, '/wake', { 'a.txt': 'An event has the page read again.' });
  await see(page, 'Not that one');

  await page.getByLabel('Agent').fill(AGENT);
  await press(page, 'Enter', '/');
  await page.keyboard.type('find this');
  await page.reload();
  await see(page, 'Find this one');
  expect(page.url()).toBe(`${server.url}/-/?owner=${AGENT}&q=find+this`);
  expect(await page.locator('a.entry').count()).toBe(1);
});

test('a stack is walked by its links, and a hold is put on and lifted', async () => {
  await reviewed('/stacked');
  const clone = await server.clone('/stacked', AGENT);
  await clone.commit({ 'lower.txt': 'from below\n' }, 'Lay the base');
  await clone.commit({ 'upper.txt': 'from above\n' }, 'Build on it');
  const { id } = await propose(clone, 'stack');
  const page = await browser.open(`/-/proposals/${id}`, 'ann');
  await see(page, 'from above');
  expect(await page.locator('ins').allTextContents()).toEqual(['from above']);

  await page.getByRole('link', { name: 'Lay the base' }).click();
  await see(page, 'from below');
  const lower = page.url();
  await press(page, 'x');
  await page.getByLabel('Hold it').check();
  await checkLooks(page, 'hold');
  await press(page, 'Control+Enter');
  await see(page, 'Asked for changes to');
  await page.goto(lower);
  await page.getByRole('button', { name: 'Lift hold' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Lift hold' }).click();
  await see(page, 'Needs approval');
});
