import { useServer } from '../support';
import { fsckRoot, landTogether } from '../trunk/support';
import { commitAndPropose, integrate, pair, proposalOf, propose, read, rowsOf, TEN_LINES, untilState } from './support';

const server = useServer({ tokens: { other: {} } });

test('one commit on the tip becomes the tip, and git is told where it went', async () => {
  const [clone] = await pair(server, '/tip');
  const pushed = await commitAndPropose(clone, { 'a.txt': 'a' });

  expect(pushed.stderr).toContain(`HEAD -> refs/proposals/${pushed.id}/head`);
  expect(await server.tip('/tip')).toBe(pushed.head);
  expect(await proposalOf(server, pushed.id)).toMatchObject({ state: 'integrated', landedCommit: pushed.head });
  await clone.git('fetch', 'origin', `refs/proposals/${pushed.id}/head`);
  expect(await clone.head('FETCH_HEAD')).toBe(pushed.head);
  expect(await clone.git('ls-remote', 'origin')).not.toContain('refs/proposals');
});

test('a head that is behind is merged, and its author goes on without pulling, then fast-forwards', async () => {
  const [first, second] = await pair(server, '/behind');
  const theirs = await first.commitAndPush({ 'theirs.txt': 'x' });
  const { head } = await commitAndPropose(second, { 'mine.txt': 'one' });
  expect(await commitAndPropose(second, { 'mine.txt': 'two' })).toMatchObject({ ok: true });

  await second.git('pull', '--ff-only');
  expect(await second.git('log', '-1', '--format=%P', 'HEAD^')).toBe(`${theirs} ${head}`);
  expect(await second.git('cat-file', 'commit', 'HEAD')).toContain('gpgsig ');
  expect(await second.git('show', 'HEAD:mine.txt', 'HEAD:theirs.txt')).toBe('twox');
  expect((await server.api('GET', '/log?path=/behind&limit=1')).body.items[0].message).toMatch(/^Change mine.txt/);
});

test('sixteen agents share a directory and never pull', async () => {
  await server.seed('/crowd', { README: 'x' });
  const agents = await Promise.all(Array.from({ length: 16 }, () => server.clone('/crowd')));
  const heads = await Promise.all(
    agents.map(async (agent, index) => {
      for (const turn of ['one', 'two']) {
        expect(await commitAndPropose(agent, { [`agent${index}`]: turn })).toMatchObject({ ok: true });
      }
      return agent.head();
    }),
  );

  const crowd = await server.clone('/crowd');
  expect(await crowd.lines('rev-list', 'HEAD')).toEqual(expect.arrayContaining(heads));
  expect(await crowd.lines('grep', '-l', 'two')).toHaveLength(16);
  expect(await crowd.git('rev-list', '--count', '--first-parent', 'HEAD')).toBe('33');
});

test('twelve agents that edit different lines of one file all land, from one round', async () => {
  const lines = Array.from({ length: 60 }, (_, index) => `line ${index}\n`).join('');
  await server.seed('/onefile', { 'shared.txt': lines });
  const agents = await Promise.all(Array.from({ length: 12 }, () => server.clone('/onefile')));
  const edit = (text: string, index: number) => text.replace(`line ${index * 5}\n`, `agent ${index}\n`);
  await Promise.all(agents.map((agent, index) => agent.commit({ 'shared.txt': edit(lines, index) })));

  const results = await landTogether(
    server,
    agents.map((agent) => () => propose(agent)),
  );

  expect(results.filter(({ ok }) => !ok)).toEqual([]);
  expect(await read(server, '/onefile/shared.txt')).toBe(agents.reduce((text, _, index) => edit(text, index), lines));
});

test('a clash closes its row and lands by a successor, which a pause does not refuse', async () => {
  const [first, second] = await pair(server, '/clash');
  await first.commitAndPush({ 'shared.txt': TEN_LINES.replace('line 0', 'top') });
  server.failpoints.arm('integrate.merged', 'hold');
  const pushing = commitAndPropose(second, { 'shared.txt': TEN_LINES.replace('line 9', 'end') });
  await server.failpoints.reached('integrate.merged');
  await server.api('POST', '/queue/pause');
  server.failpoints.release('integrate.merged');
  const { operationId } = await pushing.finally(() => server.api('POST', '/queue/resume'));

  const [clashed, landed] = await rowsOf(server, operationId);
  expect([clashed.state, clashed.superseded_by, landed.state]).toEqual(['clash', landed.id, 'done']);
  expect(await read(server, '/clash/shared.txt')).toBe(TEN_LINES.replace('line 0', 'top').replace('line 9', 'end'));
});

test('only a new change to the clashing file sends a full merge round again, and at most eight times', async () => {
  const [first, second] = await pair(server, '/again');
  const interfere = async (times: number, files: (turn: number) => Record<string, string>, mine: string) => {
    await first.git('pull', '--rebase');
    await first.commitAndPush({ 'shared.txt': (await read(server, '/again/shared.txt')).replace(/^.*/, mine) });
    server.failpoints.arm('integrate.merged', 'hold');
    const pushing = commitAndPropose(second, { 'shared.txt': TEN_LINES.replace('line 9', mine) });
    for (let turn = 1; turn <= times; turn++) {
      await server.failpoints.reached('integrate.merged');
      await first.commitAndPush(files(turn));
      if (turn < times) server.failpoints.arm('integrate.merged', 'hold');
      else server.failpoints.release('integrate.merged');
    }
    return pushing;
  };

  const elsewhere = await interfere(1, () => ({ 'other.txt': 'x' }), 'calm');
  expect((await rowsOf(server, elsewhere.operationId)).map(({ state }) => state)).toEqual(['clash', 'done']);
  const same = (turn: number) => ({ 'shared.txt': TEN_LINES.replace('line 0', `${turn}`).replace('line 9', 'calm') });
  const starved = await interfere(8, same, 'busy');
  expect(starved.refusal).toBe('TOO_MANY_CLASHES');
  expect(await rowsOf(server, starved.operationId)).toHaveLength(9);
  expect((await integrate(server, starved.id)).body.state).toBe('integrated');
});

test('a conflict lists its paths and moves nothing, and following the advice lands it', async () => {
  const [first, second] = await pair(server, '/conflict', { 'a b.txt': 'base', 'dir/文': 'base', clean: 'base' });
  await first.commitAndPush({ 'a b.txt': 'theirs', 'dir/文': 'theirs' });
  const before = [await server.tip('/'), await server.tip('/conflict')];

  const pushed = await commitAndPropose(second, { 'a b.txt': 'mine', 'dir/文': 'mine', clean: 'mine' });
  expect(pushed.refusal).toBe('CONFLICT');
  expect(pushed.stderr).toContain('conflicts with main in a b.txt, dir/文.');
  expect([await server.tip('/'), await server.tip('/conflict')]).toEqual(before);
  expect(await proposalOf(server, pushed.id)).toMatchObject({ state: 'rejected', refusal: { code: 'CONFLICT' } });
  const preview = await server.api('GET', `/proposals/${pushed.id}/preview`);
  expect(preview.body).toMatchObject({ outcome: 'refused', conflicts: ['a b.txt', 'dir/文'] });

  await second.git('pull', '--rebase', '-Xtheirs', 'origin', 'main');
  expect(await propose(second, `proposal=${pushed.id}`)).toMatchObject({ ok: true, id: pushed.id });
  expect(await read(server, '/conflict/a b.txt')).toBe('mine');
});

test('an edit follows a rename', async () => {
  const [first, second] = await pair(server, '/rename');
  await first.commitAndPush({ 'shared.txt': null, 'moved/here.txt': TEN_LINES });
  await commitAndPropose(second, { 'shared.txt': TEN_LINES.replace('line 4', 'edited') });

  expect(await server.files('/rename')).toEqual(['moved/here.txt']);
  expect(await read(server, '/rename/moved/here.txt')).toContain('edited');
});

test('a proposal at / is always a merge, and moves the views below', async () => {
  const [child] = await pair(server, '/below');
  const root = await server.clone('/');
  await root.commit({ 'below/one': 'x' });
  const { head, id } = await commitAndPropose(root, { 'below/two': 'x', 'top.txt': 'x' });

  await Promise.all([root.git('pull', '--ff-only'), child.git('pull', '--ff-only')]);
  expect(await root.head('HEAD^2')).toBe(head);
  expect(await child.git('log', '-1', '--format=%s|%(trailers:key=Mono-Proposal,valueonly)')).toBe(
    `Land 2 commits at /|${id}`,
  );
  expect(await child.lines('ls-files')).toEqual(['one', 'shared.txt', 'two']);
});

test('a preview changes nothing and gives the tree that then lands', async () => {
  const [first, second] = await pair(server, '/preview');
  await first.commitAndPush({ 'shared.txt': TEN_LINES.replace('line 0', 'top') });
  const { id } = await commitAndPropose(second, { 'shared.txt': TEN_LINES.replace('line 9', 'previewed') }, 'draft');
  const snapshot = () =>
    server.sql(
      `SELECT (SELECT count(*) FROM reflog), (SELECT count(*) FROM queue) AS rows, p::text FROM proposals p ORDER BY id`,
    );
  const before = await snapshot();

  const { body } = await server.api('GET', `/proposals/${id}/preview`);
  expect(await snapshot()).toEqual(before);
  expect((await second.tryGit('fetch', 'origin', body.tree)).ok).toBe(false);
  await integrate(server, id);
  await untilState(server, id, 'integrated');
  await second.git('pull');
  expect(body).toMatchObject({ outcome: 'lands', tree: await second.head('HEAD^{tree}') });
});

test('after all that, the monorepo is whole', async () => {
  await fsckRoot(server);
  expect((await server.api('POST', '/verify')).body).toMatchObject({ ok: true, problems: [] });
});
