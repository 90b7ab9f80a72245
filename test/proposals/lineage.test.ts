import { Clone, useServer } from '../support';
import { fsckRoot, landTogether } from '../trunk/support';
import { commitAndPropose, commitByApi, integrate, pair, propose, read, rowsOf } from './support';

const server = useServer({ tokens: { other: {} } });

describe('a proposal that builds on another', () => {
  async function stack(path: string) {
    const [lower, upper] = await pair(server, path);
    const draft = await commitAndPropose(lower, { 'shared.txt': 'lower', doomed: 'x' }, 'draft');
    await upper.git('pull', 'origin', `refs/proposals/${draft.id}/head`);
    await upper.commit({ 'shared.txt': 'upper', doomed: null });
    await commitByApi(server, path, { bystander: 'x' });
    return { draft, upper };
  }

  test('gets its merge base from a landing earlier in the same round', async () => {
    const { draft, upper } = await stack('/stack1');
    const [, pushed] = await landTogether<unknown>(server, [() => integrate(server, draft.id), () => propose(upper)]);

    expect(await rowsOf(server, (pushed as { operationId: string }).operationId)).toMatchObject([{ state: 'done' }]);
    expect(await server.files('/stack1')).toEqual(['bystander', 'shared.txt']);
    expect(await read(server, '/stack1/shared.txt')).toBe('upper');
  });

  test('brings the other with it, which is then integrated with no write', async () => {
    const { draft, upper } = await stack('/stack2');
    await propose(upper);
    const root = await server.tip('/');

    expect((await integrate(server, draft.id)).body).toMatchObject({ state: 'integrated' });
    expect(await server.tip('/')).toBe(root);
    expect(await server.files('/stack2')).toEqual(['bystander', 'shared.txt']);
  });
});

test('an edit made inside a merge commit lands', async () => {
  const [first, second] = await pair(server, '/evil');
  await first.commitAndPush({ theirs: 'x' });
  await second.commit({ mine: 'x' });
  await second.git('pull', '--no-rebase', '--no-commit');
  await second.commit({ 'shared.txt': 'edited in the merge' });
  await first.commitAndPush({ later: 'x' });

  expect(await propose(second)).toMatchObject({ ok: true });
  expect(await read(server, '/evil/shared.txt')).toBe('edited in the merge');
  expect(await server.files('/evil')).toEqual(['later', 'mine', 'shared.txt', 'theirs']);
});

describe('a client that never realigned after a squash', () => {
  async function squashed(path: string) {
    const [clone, other] = await pair(server, path);
    await clone.commit({ oops: 'x' });
    await clone.commitAndPush({ kept: 'x' });
    return [clone, other];
  }

  test('keeps its own deletion', async () => {
    const [clone] = await squashed('/oops');
    await commitAndPropose(clone, { oops: null });
    expect(await server.files('/oops')).toEqual(['kept', 'shared.txt']);
  });

  test('does not undo a revert', async () => {
    const [clone, other] = await squashed('/reverted');
    await other.git('pull');
    await other.git('revert', '--no-edit', 'HEAD');
    await other.push();
    await commitAndPropose(clone, { more: 'x' });
    expect(await server.files('/reverted')).toEqual(['more', 'shared.txt']);
  });

  test('can merge main and propose that', async () => {
    const [clone] = await squashed('/merged');
    await clone.git('pull', '--no-rebase', '--no-edit');
    await commitByApi(server, '/merged', { kept: null });
    expect(await commitAndPropose(clone, { oops: null })).toMatchObject({ ok: true });
    expect(await server.files('/merged')).toEqual(['shared.txt']);
  });
});

test('a directory that does not exist is created, merges and all, and a second founder is told what to run', async () => {
  const [founder, late] = [await Clone.init(server.gitUrl('/new/dir')), await Clone.init(server.gitUrl('/new/dir'))];
  await founder.commit({ a: 'x' });
  await founder.git('checkout', '-qb', 'side');
  await founder.commit({ b: 'x' });
  await founder.git('checkout', '-q', 'main');
  await founder.git('merge', '--no-ff', '--no-edit', 'side');
  await late.commit({ c: 'x' });

  const results = await landTogether(server, [() => propose(founder), () => propose(late)]);
  expect(results.map(({ refusal }) => refusal)).toEqual([undefined, 'UNRELATED_HISTORY']);
  await late.git('pull', '--rebase', 'origin', 'main');
  await propose(late);
  await commitAndPropose(founder, { a: null });
  expect(await server.files('/new/dir')).toEqual(['b', 'c']);
});

test('a head with several merge bases is refused, and lands once its author has merged', async () => {
  const [first, second] = await pair(server, '/cross');
  await first.commit({ a: 'x' });
  const draft = await propose(first, 'draft');
  await second.commitAndPush({ b: 'x' });
  await second.git('pull', '--no-rebase', '--no-edit', 'origin', `refs/proposals/${draft.id}/head`);
  await integrate(server, draft.id);

  expect((await propose(second)).refusal).toBe('SEVERAL_MERGE_BASES');
  await second.git('pull', '--no-rebase', '--no-edit', 'origin', 'main');
  expect(await propose(second)).toMatchObject({ ok: true });
});

test("a head on an old commit of a directory's carried past is merged from there", async () => {
  const parent = await server.seed('/past', { 'dir/a': 'one', 'dir/b': 'one' });
  await parent.commitAndPush({ 'dir/a': 'two' });
  const clone = await server.clone('/past/dir');
  await clone.git('reset', '--hard', 'HEAD^');
  await commitAndPropose(clone, { b: 'mine' });

  expect([await read(server, '/past/dir/a'), await read(server, '/past/dir/b')]).toEqual(['two', 'mine']);
});

test('a client that is far behind sends only its own objects', async () => {
  const [first, second] = await pair(server, '/thin');
  for (const turn of [1, 2, 3, 4, 5, 6]) await commitByApi(server, '/thin', { busy: `${turn}` });
  await first.commit({ mine: 'x' });
  await second.commit({ yours: 'x' });
  await propose(second);
  await second.commit({ yours: 'y' });

  for (const clone of [first, second]) {
    expect((await clone.tryPush('HEAD:refs/for/main', '--progress')).stderr).toContain('Total 3 ');
  }
});

test('after all that, the monorepo is whole', async () => {
  await fsckRoot(server);
  expect((await server.api('POST', '/verify')).body).toMatchObject({ ok: true, problems: [] });
});
