import {
  commitAndPropose,
  integrate,
  proposalOf,
  read,
  review,
  setPolicy,
  TEN_LINES,
  untilState,
} from '../proposals/support';
import { expectWhole, until, useServer } from '../support';
import { Store, unique } from './support';

const server = useServer({
  tokens: { reviewer: { roles: ['review'] } },
  settings: { storage: { graceSeconds: 0, looseObjects: 1 } },
});
const store = new Store(server);
const { failpoints } = server;

test('open and blocked proposals survive and still land, and revisions go only once their proposal has ended', async () => {
  await server.seed('/app', { 'shared.txt': TEN_LINES });
  const [drafting, blocking, closing, above] = await Promise.all(
    ['/app', '/app', '/app', '/app'].map((path) => server.clone(path)),
  );
  const replaced = await commitAndPropose(drafting, { 'draft.txt': unique() }, 'draft');
  await drafting.git('reset', '--hard', 'HEAD~');
  const draft = await commitAndPropose(drafting, { 'draft.txt': unique() }, 'draft', `proposal=${replaced.id}`);
  const closed = await commitAndPropose(closing, { 'closed.txt': unique() }, 'draft');
  await server.api('POST', `/proposals/${closed.id}/close`);
  await above.commitAndPush({ 'shared.txt': TEN_LINES.replace('line 0', 'first') });
  await setPolicy(server, '/app', { approvals: { min: 1 } });
  const blocked = await commitAndPropose(blocking, { 'shared.txt': TEN_LINES.replace('line 9', 'last') });
  const { state, candidates } = await proposalOf(server, blocked.id);
  expect(state).toBe('blocked');

  await store.gc();

  for (const id of [replaced.head, draft.head, blocked.head, candidates[0].commit])
    expect(await store.hasWhole(id)).toBe(true);
  expect(await store.has(closed.head)).toBe(false);
  await expectWhole(server);
  for (const proposal of [blocked, draft]) await review(server, proposal, 'reviewer');
  await integrate(server, draft.id);
  for (const { id } of [blocked, draft]) await untilState(server, id, 'integrated');
  expect(await read(server, '/app/shared.txt')).toBe(TEN_LINES.replace('line 0', 'first').replace('line 9', 'last'));
  await store.gc();
  expect([await store.has(replaced.head), await store.hasWhole(draft.head)]).toEqual([false, true]);
});

test('a proposal lands whole though GC runs at each of its steps, a full merge among them', async () => {
  const other = await server.seed('/clash', { 'shared.txt': TEN_LINES });
  const clone = await server.clone('/clash');
  const [first, last] = [unique().trim(), unique().trim()];
  await other.commitAndPush({ 'shared.txt': TEN_LINES.replace('line 0', first) });
  const steps = ['publish.verified', 'integrate.merged', 'claim.before', 'land.objectsStored'];
  failpoints.arm(steps[0], 'hold');

  const proposing = commitAndPropose(clone, { 'shared.txt': TEN_LINES.replace('line 9', last) });
  for (const [index, step] of steps.entries()) {
    await failpoints.reached(step);
    let isOver = false;
    const collecting = store.gc().finally(() => (isOver = true));
    // A step that holds a lock keeps GC from its sweep.
    await until(async () => isOver || /waiting/.test((await server.api('GET', '/storage/progress')).body.progress));
    if (steps[index + 1]) failpoints.arm(steps[index + 1], 'hold');
    failpoints.release(step);
    await collecting;
  }

  const { ok, head } = await proposing;
  expect([ok, await store.hasWhole(head), await store.hasWhole(await server.tip('/'))]).toEqual([true, true, true]);
  expect(await read(server, '/clash/shared.txt')).toBe(TEN_LINES.replace('line 0', first).replace('line 9', last));
});

test('the schedules repack and collect with nobody asking', async () => {
  const { commit } = await store.refusedPush('/app');
  server.options.temporal = { schedules: { repack: '1s', gc: '1s' } };
  await server.restart();

  await until(async () => !(await store.has(commit)) && (await server.api('GET', '/storage')).body.looseObjects === 0);
  await expectWhole(server);
});
