import { governed } from '../policy/support';
import { until, useServer } from '../support';
import { answerTo, begin, get, Pack, pkt, post, pushBody } from '../trunk/wire';

const server = useServer({
  settings: { limits: { tokenRequests: 3 } },
  tokens: { crowd: {}, other: {} },
  temporal: { pushesAtOnce: 1 },
});

const as = (token: string) => ({ Authorization: `Bearer ${server.secret(token)}` });
const turnsCheck = async () => (await server.api('GET', '/diagnosis')).body.checks.find(({ name }) => name === 'turns');
const recorded = (path: string) =>
  until(async () => (await server.sql('SELECT FROM operations WHERE path = $1', [path])).length > 0);

function pushOf(path: string) {
  const pack = new Pack();
  return pushBody({ to: pack.commit(pack.oneFile(path)), pack });
}

const beginPush = (path: string, token: string) =>
  begin(server, 'POST', `${path}.git/git-receive-pack`, as(token)).end(pushOf(path));

test('a token at its limit is told when to come back, by every door, and others carry on', async () => {
  const clone = await server.seed('/shared', { file: 'one' }, 'crowd');
  await clone.commit({ file: 'two' });
  const uploads = ['/u1', '/u2', '/u3'].map((path) => {
    const [upload, body] = [begin(server, 'POST', `${path}.git/git-receive-pack`, as('crowd')), pushOf(path)];
    upload.write(body.subarray(0, -1));
    return () => answerTo(upload.end(body.subarray(-1)));
  });
  await until(async () => !(await turnsCheck()).ok);

  const busy = { refusal: 'TOKEN_BUSY', headers: { 'retry-after': expect.stringMatching(/^[1-9]\d?$/) } };
  for (const path of ['/shared.git/info/refs?service=git-receive-pack', '/api/v1/log']) {
    expect(await get(server, path, as('crowd'))).toMatchObject({ ...busy, status: 429 });
  }
  expect(await post(server, '/api/v1/commits', '{}', as('crowd'))).toMatchObject({ ...busy, status: 429 });
  expect(await answerTo(beginPush('/u4', 'crowd'))).toMatchObject({ ...busy, ok: false });
  const want = `${pkt(`want ${await server.tip('/shared')}\n`)}0000${pkt('done\n')}`;
  expect(await post(server, '/shared.git/git-upload-pack', want, as('crowd'))).toMatchObject(busy);
  expect((await clone.tryPush()).stderr).toContain('the limit is 3 (limits.tokenRequests). (TOKEN_BUSY)');
  expect((await clone.tryGit('fetch')).stderr).toContain('(TOKEN_BUSY)');

  await server.seed('/other', { file: 'work' }, 'other');
  expect((await server.cli(['doctor'])).stdout).toMatch(
    /turns +PROBLEM .*crowd holds 3 \(the oldest is POST \/u\d\.git/,
  );
  expect((await fetch(`${server.url}/readyz`)).status).toBe(200);

  for (const finish of uploads) expect((await finish()).ok).toBe(true);
  await clone.push();
  expect((await turnsCheck()).ok).toBe(true);
});

test('pushes that wait for their turn land though their clients hang up, with no reaper', async () => {
  const paths = ['/left/a', '/left/b', '/left/c'];
  server.failpoints.arm('check.before', 'hold');
  for (const path of paths) {
    const pushing = beginPush(path, 'crowd');
    await recorded(path);
    pushing.destroy();
  }
  server.failpoints.release('check.before');

  await until(async () => (await server.files('/left')).length === paths.length);
});

test('proposals that wait to be approved use up no turns', async () => {
  await governed(server, '/guarded', { approvals: { min: 1 } }, 'crowd');
  const waits = [];
  for (const name of 'abcd') {
    const clone = await server.clone('/guarded', 'crowd');
    await clone.commit({ [name]: name });
    waits.push(clone.tryPush('HEAD:refs/for/main', '-o', 'wait'));
    await until(async () => (await server.api('GET', '/proposals?state=blocked')).body.items.length === waits.length);
  }

  await server.seed('/free', { file: 'work' }, 'crowd');

  for (const { id } of (await server.api('GET', '/proposals?state=blocked')).body.items) {
    await server.api('POST', `/proposals/${id}/close`);
  }
  expect((await Promise.all(waits)).map(({ refusal }) => refusal)).toEqual(Array(4).fill('PROPOSAL_ENDED'));
});
