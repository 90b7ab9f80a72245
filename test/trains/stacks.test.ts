import { amend, proposalOf, propose, review, untilState } from '../proposals/support';
import { run, until, useServer } from '../support';
import {
  checked,
  namesIn,
  offerAll,
  runsAt,
  statesOf,
  type SteppedRunner,
  TOKENS,
  trainAt,
  untilPlanned,
} from './support';

const server = useServer({ tokens: TOKENS });

/** Pushes a commit for each name, which adds that file, and gives the proposals' ids, lowest first. */
async function pushStack(path: string, ...names: string[]) {
  const clone = await server.clone(path, 'dev');
  await clone.git('config', 'push.pushOption', 'stack');
  for (const name of names) await clone.commit({ [name]: name });
  const { stack } = await proposalOf(server, (await propose(clone)).id);
  return { clone, ids: stack.map(({ id }) => id) };
}

/** A child can ask for its run before its parent has boarded, so the runs come in any order. */
const takeBySize = async (runner: SteppedRunner, count: number) =>
  (await runner.takeMany(count)).sort((a, b) => a.files.length - b.files.length);

const ridersAt = async (path: string) => (await trainAt(server, path)).riders.map(({ proposalId }) => proposalId);
const landedAt = async (path: string) =>
  (await server.clone(path)).lines('log', '--first-parent', '--reverse', '--diff-merges=1', '--format=', '--name-only');

test('a stack rides in order, is tested all at once, and lands in order whichever run ends first', async () => {
  const runner = await checked(server, '/order');
  const [ahead] = await offerAll(server, '/order', 'ahead');
  const { ids } = await pushStack('/order', 'a', 'b', 'c');
  const runs = await takeBySize(runner, 4);
  expect(runs.map(namesIn)).toEqual(['ahead first', 'a ahead first', 'a ahead b first', 'a ahead b c first']);
  expect(await ridersAt('/order')).toEqual([ahead, ...ids]);

  for (const n of [3, 2, 0]) await runner.end(runs[n], 0);
  await untilState(server, ahead, 'integrated');
  await untilPlanned(server);
  expect(await statesOf(server, ids)).toEqual(['blocked', 'blocked', 'blocked']);
  expect((await proposalOf(server, ids[2])).checks).toMatchObject([{ passed: true, by: `run ${runs[3].id}` }]);
  await runner.end(runs[1], 0);

  await untilState(server, ids[2], 'integrated');
  expect(await landedAt('/order')).toEqual(['first', 'ahead', 'a', 'b', 'c']);
  expect(await runsAt(server, '/order')).toHaveLength(4);
});

test('a child that boarded before its parent still rides behind it', async () => {
  const runner = await checked(server, '/early', {}, { policy: { approvals: { min: 1 } } });
  const { ids } = await pushStack('/early', 'a', 'b', 'c');
  const approve = async (id: number) => review(server, await proposalOf(server, id), 'lead');
  await approve(ids[2]);
  await until(async () => (await trainAt(server, '/early')).riders.length === 1);
  await untilPlanned(server);
  expect((await trainAt(server, '/early')).riders).toMatchObject([{ proposalId: ids[2], state: 'parent' }]);

  await approve(ids[0]);
  await until(async () => (await ridersAt('/early')).length === 2);
  await approve(ids[1]);
  await until(async () => (await ridersAt('/early')).length === 3);

  expect(await ridersAt('/early')).toEqual(ids);
  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated', 'integrated']);
  expect(await landedAt('/early')).toEqual(['first', 'a', 'b', 'c']);
});

test('a failure in the middle holds back those above, until the printed command has mended it', async () => {
  const runner = await checked(server, '/middle');
  const { clone, ids } = await pushStack('/middle', 'a', 'bad', 'c');
  const runs = await takeBySize(runner, 3);
  for (const n of [2, 1, 0]) await runner.end(runs[n], Number(n === 1));
  await untilState(server, ids[1], 'rejected');
  await untilPlanned(server);
  expect(await statesOf(server, ids)).toEqual(['integrated', 'rejected', 'blocked']);

  const { refusal, stderr } = await propose(clone);
  expect(refusal).toBe('CHECK_FAILED');
  clone.write({ bad: null, b: 'b' });
  const mended = await run('sh', ['-c', /git add -A.*/.exec(stderr)[0]], { cwd: clone.dir });
  expect(mended.stderr).toContain(`rewrites proposal ${ids[1]}`);

  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated', 'integrated']);
  expect(await landedAt('/middle')).toEqual(['first', 'a', 'b', 'c']);
});

test('an approved child does not ride ahead of a parent that waits for its review', async () => {
  const runner = await checked(server, '/reviewed', { batch: 4 }, { jobs: 1, policy: { approvals: { min: 1 } } });
  const { clone, ids } = await pushStack('/reviewed', 'a', 'b');
  await review(server, await proposalOf(server, ids[1]), 'lead');
  // The child's early run may come before the parent's.
  for (let names = ''; names !== 'a first';) {
    const early = await runner.take();
    await runner.end(early, 0);
    names = namesIn(early);
  }
  await until(async () => (await proposalOf(server, ids[0])).checks.length > 0);
  expect(await statesOf(server, ids)).toEqual(['blocked', 'blocked']);

  await amend(clone, {}, 'Better words');
  await propose(clone);
  await review(server, await proposalOf(server, ids[0]), 'lead');
  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated']);
  expect(await landedAt('/reviewed')).toEqual(['first', 'a', 'b']);
});
