import { commitByApi, setPolicy } from '../proposals/support';
import { useServer } from '../support';
import { offer, SteppedRunner, untilPlanned } from '../trains/support';
import { checkLooks, MARKUP, see, useBrowser } from './support';

const server = useServer({
  tokens: { dev: {}, ci: { roles: ['runner'] }, narrow: { paths: ['/other'], readPaths: ['/other'] } },
});
const browser = useBrowser(server);

test('the page follows a train from boarding to landing', async () => {
  const page = await browser.open('/-/trains');
  for (const text of ['No directory has a train', 'The queue is empty.', 'Nothing yet', 'checks pass'])
    await see(page, text);
  await checkLooks(page, 'trains-empty');

  await commitByApi(server, '/api', { first: 'first' });
  await setPolicy(server, '/api', { requiredChecks: [{ name: 'test', run: 'make test' }] });
  const { id } = (await commitByApi(server, '/api', { a: 'a' }, { as: 'dev', message: MARKUP })).body;
  const second = await offer(server, '/api', 'b');
  await untilPlanned(server);
  for (const text of [MARKUP, 'this train cannot move', 'Needs attention']) await see(page, text);

  // `SteppedRunner.start` would take the first run, and drop it.
  const runner = Object.assign(new SteppedRunner(server, 8), { as: { secret: server.secret('ci') } });
  const [front, back] = await runner.takeMany(2);
  await runner.post(`/runs/${back.id}/log`, { try: back.try, part: 0, text: `broke: ${MARKUP}` });
  await runner.end(back, 1);
  await page.getByRole('button', { name: `Testing #${id}` }).waitFor();
  await checkLooks(page, 'trains');
  await page.getByRole('button', { name: `Failed #${second}` }).click();
  await see(page.getByRole('dialog'), `broke: ${MARKUP}`);
  await checkLooks(page, 'trains-run');
  await page.getByRole('button', { name: 'Retry' }).click();
  await runner.end(await runner.take(), 0);
  await runner.end(front, 0);
  await see(page, 'It has left the train.');
  await page.keyboard.press('Escape');

  await see(page.getByRole('region', { name: 'Just landed' }), MARKUP);
  await see(page.getByRole('region', { name: 'Landed', exact: true }), /^3$/);
  await see(page, 'no riders');
});

test("the last hour's figures are by the minute of landing, and leave out what is older", async () => {
  await server.sql("UPDATE operations SET finished_at = now() - interval '2 hours'");
  const ids = [];
  for (const name of ['a', 'b', 'c'])
    ids.push((await commitByApi(server, '/timed', { [name]: name })).body.operationId);
  const finished = new Date(Date.now() - 10 * 60_000);
  for (const [index, seconds] of [5, 20, 300].entries()) {
    const began = new Date(finished.getTime() - seconds * 1000);
    await server.sql('UPDATE operations SET created_at = $1, finished_at = $2 WHERE id = $3', [
      began,
      finished,
      ids[index],
    ]);
  }

  const { hour, minutes } = (await server.api('GET', '/queue/activity')).body;

  expect(hour).toEqual({ landed: 3, medianSeconds: 20, p95Seconds: 300 });
  expect(minutes).toHaveLength(60);
  expect(minutes.filter(({ landed }) => landed > 0)).toEqual([
    { ...hour, start: new Date(finished.setSeconds(0, 0)).toISOString() },
  ]);
});

test('a read that fails says so, and mends itself', async () => {
  const page = await browser.open('/-/');
  await page.route('**/api/v1/trains', (route) => route.abort());
  await page.getByRole('link', { name: 'Trains' }).click();
  await see(page.getByRole('alert'), 'Cannot reach Trunkline');
  await page.unrouteAll();
  await see(page, 'no riders');
});

test("a limited token sees no other directory's train, and no controls", async () => {
  const page = await browser.open('/-/trains', 'narrow');
  for (const text of ['No directory has a train', 'No proposal has landed yet.', 'Queue open']) await see(page, text);
  expect(await page.locator('main').innerText()).not.toMatch(/\/api|Pause|Health/);
  expect(await page.getByRole('alert').count()).toBe(0);
});
