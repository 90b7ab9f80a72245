import { join } from 'node:path';
import { expectLandedOnce, expectWhole, run, until, useServer } from '../support';
import { allReadyToPush, holdPush, queueOf, queuePush, readyToPush, rootOf, runUpkeep } from './support';

const server = useServer({ settings: { queue: { graceSeconds: 600 } } });

/** Moves the root as a careless operator might, to a real commit that changes no file. */
async function writeRootFromOutside() {
  const { commit, tree } = await rootOf(server);
  const gitDir = join(server.dataDir, 'store.git');
  const made = (await run('git', ['--git-dir', gitDir, 'commit-tree', tree, '-p', commit, '-m', 'By hand'])).stdout;
  await server.sql("UPDATE views SET commit = $1 WHERE path = '/'", [made.trim()]);
  return { commit: made.trim(), tree };
}

const clearHardStop = () => server.api('POST', '/queue/clear-hard-stop');

test.each([
  { when: 'before a claim', failpoint: 'claim.before', files: { mine: 'work' } },
  { when: 'after a claim', failpoint: 'claim.after', files: { mine: 'work' } },
  { when: 'inside a round', failpoint: 'land.locked', files: { mine: 'work' } },
  { when: 'inside a round with no net change', failpoint: 'land.objectsStored', files: {} },
])('a write to the root $when stops the queue, and only clear-hard-stop lifts that', async ({ failpoint, files }) => {
  const clone = await readyToPush(server, `/${failpoint}`, 0);
  await clone.commit(files, 'Mine');
  const push = await holdPush(server, clone, failpoint);

  const written = await writeRootFromOutside();

  expect(await push.finish()).toMatchObject({ refusal: 'QUEUE_BYPASS_DETECTED' });
  expect(await rootOf(server)).toEqual(written);
  expect(await server.tip(clone.path)).toBe(clone.base);
  expect(await server.sql('SELECT FROM reflog WHERE operation_id = $1', [push.operationId])).toEqual([]);

  expect((await server.api('POST', '/queue/resume')).body).toMatchObject({ hardStopped: true });
  expect(await clone.tryPush()).toMatchObject({ refusal: 'QUEUE_STOPPED' });

  expect((await clearHardStop()).body).toMatchObject({ hardStopped: false });
  await clone.push();
  expect(await server.tip(clone.path)).toBe(await clone.head());
  await expectWhole(server);
});

test('a root whose tree is not its commit’s cannot be accepted, and the advice mends it', async () => {
  const clone = await readyToPush(server, '/tree');
  await server.sql("UPDATE views SET tree = $1 WHERE path = '/'", [await clone.head(`${clone.base}^{tree}`)]);
  expect(await clone.tryPush()).toMatchObject({ refusal: 'QUEUE_BYPASS_DETECTED' });

  const { body } = await clearHardStop();
  expect(body.code).toBe('ROOT_UNUSABLE');
  await server.sql(/UPDATE .*/.exec(body.hint)[0]);

  expect((await clearHardStop()).body).toMatchObject({ hardStopped: false, repaired: [] });
  await clone.push();
  await expectWhole(server);
});

test('rows that wait behind the round that noticed land once the stop is cleared', async () => {
  const [first, second] = await allReadyToPush(server, '/noticed', '/behind');
  const running = await holdPush(server, first, 'claim.after');
  const waiting = await queuePush(server, second);
  await writeRootFromOutside();

  expect(await running.finish()).toMatchObject({ refusal: 'QUEUE_BYPASS_DETECTED' });
  expect(await queueOf(server)).toMatchObject({ hardStopped: true, items: [{ path: '/behind', state: 'queued' }] });
  await clearHardStop();

  expect(await waiting.pushed).toMatchObject({ ok: true });
  await expectLandedOnce(server, waiting.operationId);
});

test.each(['still stopped', 'already cleared'])(
  'a round claimed before the audit stopped the queue lands in the end, if it wakes with the queue %s',
  async (state) => {
    const push = await holdPush(server, await readyToPush(server, `/${state}`), 'claim.after');
    await writeRootFromOutside();
    await runUpkeep(server, 'audit');
    expect(await queueOf(server)).toMatchObject({ hardStopped: true, items: [{ state: 'running' }] });

    if (state === 'still stopped') {
      void push.finish();
      await until(async () => (await queueOf(server)).items[0].state === 'queued');
    }
    await clearHardStop();

    expect(await push.finish()).toMatchObject({ ok: true });
    await expectWhole(server);
  },
);

describe('a view that missed a landing', () => {
  async function staleClone(path: string) {
    const clone = await readyToPush(server, path, 0);
    const theirs = await server.seed(path, { theirs: 'landed' });
    const tree = await clone.head('HEAD^{tree}');
    await server.sql('UPDATE views SET commit = $1, tree = $2 WHERE path = $3', [clone.base, tree, path]);
    await server.sql('DELETE FROM reflog WHERE path = $1 AND new_commit = $2', [path, await theirs.head()]);
    await clone.commit({ mine: 'work' });
    return clone;
  }

  async function expectToContinue(clone) {
    await clone.git('pull', '--rebase', 'origin', 'main');
    await clone.push();
    expect(await server.files(clone.path)).toEqual(['base', 'mine', 'theirs']);
    expect((await clone.lines('rev-list', 'origin/main')).at(-1)).toBe(clone.base);
    await expectWhole(server);
  }

  test('refuses the push that would undo that landing, is repaired, and continues its history', async () => {
    const clone = await staleClone('/stale');
    const root = await rootOf(server);

    expect(await clone.tryPush()).toMatchObject({ refusal: 'STALE_VIEW' });

    expect(await rootOf(server)).toEqual(root);
    await expectToContinue(clone);
  });

  test('is found and repaired by the audit', async () => {
    const clone = await staleClone('/audited');

    expect(await runUpkeep(server, 'audit')).toEqual({ repaired: 1 });

    await expectToContinue(clone);
  });
});
