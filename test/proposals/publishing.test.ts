import { runUpkeep } from '../crash/support';
import { until, useServer } from '../support';
import { fsckRoot, manyCommits, packOf } from '../trunk/support';
import { Pack, rawPush } from '../trunk/wire';
import {
  commitAndPropose,
  commitByApi,
  integrate,
  pair,
  proposalOf,
  propose,
  read,
  review,
  setPolicy,
} from './support';

const MOST_COMMITS = 12;
const server = useServer({
  tokens: { other: {}, lead: { roles: ['review'] } },
  settings: { limits: { proposalCommits: MOST_COMMITS } },
});

const proposalsAt = async (path: string) => (await server.api('GET', `/proposals?path=${path}`)).body.items;
const idIn = ({ stderr }) => Number(/remote: proposal (\d+)/.exec(stderr)?.[1]);

describe('a publication', () => {
  test('serves the head and moves nothing; repeating it, before or after it lands, adds nothing', async () => {
    const [clone, reader] = await pair(server, '/draft');
    const tip = await server.tip('/draft');
    const draft = await commitAndPropose(clone, { a: 'x' }, 'draft');

    await reader.git('fetch', 'origin', `refs/proposals/${draft.id}/head`);
    expect([await reader.head('FETCH_HEAD'), await server.tip('/draft')]).toEqual([draft.head, tip]);
    expect(await propose(clone, 'draft')).toMatchObject({ id: draft.id, operationIds: draft.operationIds });
    const landed = await propose(clone);
    const root = await server.tip('/');
    expect(await propose(clone)).toMatchObject({ ok: true, id: draft.id, operationIds: landed.operationIds });
    expect(await server.tip('/')).toBe(root);
    expect(await proposalsAt('/draft')).toMatchObject([{ id: draft.id, state: 'integrated' }]);
  });

  const ABSENT = '1'.repeat(40);
  test.each([
    ['a missing parent', 'BAD_PACK', (pack) => pack.commit(pack.oneFile('x'), [ABSENT])],
    ['a missing tree', 'BAD_PACK', (pack, tip) => pack.commit(ABSENT, [tip])],
    [
      'a file missing from an earlier commit',
      'BAD_PACK',
      (pack, tip) => pack.commit(pack.oneFile('x'), [pack.commit(pack.tree(['100644', 'f', ABSENT]), [tip])]),
    ],
    ['a head that is no commit', 'MISSING_OBJECTS', (pack) => pack.oneFile('x')],
    ['a name that Git forbids', 'BAD_PACK', (pack, tip) => pack.commit(pack.oneFile('x', '.git'), [tip])],
    [
      'a symlink that leads out',
      'SYMLINK_ESCAPES',
      (pack, tip) => pack.commit(pack.tree(['120000', 'link', pack.add('blob', '../../out')]), [tip]),
    ],
    ['no commit in common with main', 'UNRELATED_HISTORY', (pack) => pack.commit(pack.oneFile('x'))],
  ])('of a history with %s is refused whole', async (_, refusal, build) => {
    const tip = (await server.tip('/unusable')) ?? (await commitByApi(server, '/unusable', { a: 'x' })).body.head;
    const before = await proposalsAt('/unusable');
    const pack = new Pack();

    const pushed = await rawPush(server, '/unusable', { ref: 'refs/for/main', to: build(pack, tip), pack });

    expect(pushed).toMatchObject({ ok: false, refusal });
    expect([await server.tip('/unusable'), await proposalsAt('/unusable')]).toEqual([tip, before]);
  });

  test.each([
    ['in a row', '/row', false],
    ['with a merge among them', '/merged', true],
  ])('takes as many commits as the limit, %s, and not one more', async (_, path, merges) => {
    const [clone, other] = await pair(server, path);
    await other.commitAndPush({ theirs: 'x' });
    await manyCommits(clone, MOST_COMMITS - Number(merges));
    if (merges) await clone.git('pull', '--no-rebase', '--no-edit');

    const over = await commitAndPropose(clone, { more: 'x' });
    expect(over.refusal).toBe('TOO_MANY_COMMITS');
    expect(over.stderr).toContain(`the limit is ${MOST_COMMITS} (limits.proposalCommits)`);
    expect(await proposalsAt(path)).toEqual([]);
    await clone.push('HEAD^:refs/for/main');
    await clone.push('HEAD:refs/for/main');
    expect(await server.files(path)).toEqual(['counter', 'more', 'shared.txt', 'theirs']);
  });

  test('keeps a commit byte for byte, and none of its extra headers reaches a commit that the server makes', async () => {
    const [clone] = await pair(server, '/signed');
    await commitByApi(server, '/signed', { theirs: 'x' });
    const pack = new Pack();
    const headers = 'mergetag object 0\n type commit\n \n tag text\ngpgsig own signature\n its second line\n';
    const to = pack.commit(pack.oneFile('x'), [await clone.head()], { headers });

    expect(await rawPush(server, '/signed', { ref: 'refs/for/main', to, pack })).toMatchObject({ ok: true });
    await clone.git('pull');
    expect(await clone.head('HEAD^2')).toBe(to);
    for (const view of [clone, await server.clone('/')])
      expect(await view.git('cat-file', 'commit', 'HEAD')).not.toMatch(/mergetag|tag text|own signature|second line/);
  });
});

describe('a later push', () => {
  test('updates the proposal that it builds on, names or amends', async () => {
    const [clone] = await pair(server, '/update');
    const { id } = await commitAndPropose(clone, { a: 'one' }, 'draft');
    expect(await commitAndPropose(clone, { a: 'two' }, 'draft')).toMatchObject({ id });
    await clone.git('commit', '--amend', '--message', 'Amended');
    expect(await propose(clone, 'draft', `proposal=${id}`)).toMatchObject({ id });
    await clone.git('commit', '--amend', '--message', 'Amended again');
    const { head } = await propose(clone, 'draft');

    expect(await proposalsAt('/update')).toMatchObject([{ id, head, title: 'Amended again' }]);
  });

  test("updates its pusher's proposal of the same topic, until that has landed", async () => {
    const [clone, other] = await pair(server, '/topic');
    const push = async (from, ...flags) => {
      await from.git('reset', '--hard', 'origin/main');
      await from.commit({ [`by-${++pushes}`]: 'x' });
      return idIn(await from.push('HEAD:refs/for/main/café/retry', ...flags));
    };
    let pushes = 0;
    const id = await push(clone, '-o', 'draft');

    expect(await push(other, '-o', 'draft')).not.toBe(id);
    expect(await push(clone)).toBe(id);
    expect(await push(clone, '-o', 'draft')).not.toBe(id);
    expect(await proposalOf(server, id)).toMatchObject({ topic: 'café/retry', state: 'integrated' });
    expect(await server.files('/topic')).toEqual(['by-3', 'shared.txt']);
  });

  test("cannot update another token's proposal, even an admin's push, nor one that has ended or lies elsewhere", async () => {
    const [admin, owner] = await pair(server, '/owned');
    const { id, head } = await commitAndPropose(owner, { a: 'x' }, 'draft');
    const elsewhere = await server.seed('/elsewhere', { a: 'x' }, 'other');

    expect((await commitAndPropose(admin, { b: 'x' }, `proposal=${id}`)).refusal).toBe('NOT_OWNER');
    expect((await commitAndPropose(elsewhere, { b: 'x' }, `proposal=${id}`)).refusal).toBe('NOT_FOUND');
    expect((await propose(owner, 'proposal=999999999999999')).refusal).toBe('NOT_FOUND');
    await server.api('POST', `/proposals/${id}/close`, {}, { as: 'other' });
    expect((await commitAndPropose(owner, { b: 'x' }, `proposal=${id}`)).refusal).toBe('PROPOSAL_ENDED');
    expect((await integrate(server, id)).body.code).toBe('PROPOSAL_ENDED');
    expect(await proposalsAt('/owned')).toMatchObject([{ head, state: 'closed' }]);
  });
});

test('a mistyped option or topic is refused, and nothing lands', async () => {
  const [clone] = await pair(server, '/typo');
  await clone.commit({ a: 'x' });

  for (const options of [['drafts'], ['proposal=x'], ['draft', 'wait']])
    expect((await propose(clone, ...options)).refusal).toBe('INVALID_OPTION');
  expect((await clone.tryPush('HEAD:refs/for/main/fix%wip')).refusal).toBe('INVALID_TOPIC');
  expect((await clone.tryPush(`HEAD:refs/for/main/${'t'.repeat(201)}`)).refusal).toBe('INVALID_TOPIC');
  expect((await clone.tryPush('HEAD:refs/for/main%wip')).ok).toBe(false);
  expect(await proposalsAt('/typo')).toEqual([]);
});

test('a push that waits through a block succeeds on landing, and fails if the proposal is closed', async () => {
  const [clone, other] = await pair(server, '/waiting');
  await setPolicy(server, '/waiting', { approvals: { min: 1 } });
  const pushes = [commitAndPropose(clone, { a: 'x' }, 'wait'), commitAndPropose(other, { b: 'x' }, 'wait')];
  await until(async () => (await proposalsAt('/waiting')).filter(({ state }) => state === 'blocked').length === 2);

  for (const proposal of await proposalsAt('/waiting')) {
    if (proposal.owner === 'admin') await review(server, proposal, 'lead');
    else await server.api('POST', `/proposals/${proposal.id}/close`);
  }

  expect(await Promise.all(pushes)).toMatchObject([
    { ok: true, stderr: expect.stringMatching(/is blocked[^]*landed on \/waiting/) },
    { ok: false, refusal: 'PROPOSAL_ENDED' },
  ]);
  expect(await server.files('/waiting')).toEqual(['a', 'shared.txt']);
});

test('a proposal is closed a week after its rejection, and a draft is left alone', async () => {
  const [clone, other] = await pair(server, '/abandoned');
  await commitByApi(server, '/abandoned', { 'shared.txt': 'theirs' });
  const [old, recent] = [
    await commitAndPropose(clone, { 'shared.txt': 'a' }),
    await commitAndPropose(other, { 'shared.txt': 'b' }),
  ];
  await clone.git('reset', '--hard', 'HEAD^');
  const draft = await commitAndPropose(clone, { a: 'x' }, 'draft');
  const age = (id, hours) =>
    server.sql('UPDATE proposals SET updated_at = now() - make_interval(hours => $2) WHERE id = $1', [id, hours]);
  await Promise.all([age(old.id, 169), age(recent.id, 167), age(draft.id, 169)]);

  await runUpkeep(server, 'expire');

  expect((await proposalsAt('/abandoned')).map(({ state }) => state)).toEqual([
    'open',
    'rejected',
    'closed',
    'integrated',
  ]);
});

describe('under pushPolicy: review', () => {
  let clone, other;
  beforeAll(async () => {
    [clone, other] = await pair(server, '/reviewed');
    server.options.settings.pushPolicy = 'review';
    await server.restart();
  });

  test('a push to main is published, leaves origin/main where it was, and lands by integrate', async () => {
    const tip = await clone.head();
    await clone.commit({ a: 'one' });
    const id = idIn(await clone.push());
    await clone.git('pull', '--rebase');
    const head = await clone.commit({ a: 'two' });

    expect(idIn(await clone.push())).toBe(id);
    expect([await server.tip('/reviewed'), await clone.head('origin/main')]).toEqual([tip, tip]);
    expect((await integrate(server, id)).body).toMatchObject({ state: 'integrated', head });
    expect(await read(server, '/reviewed/a')).toBe('two');
  });

  test('a client that cannot be told where its push went sees a failure that names the proposal', async () => {
    const from = await other.head();
    const to = await other.commit({ b: 'x' });

    const pushed = await rawPush(server, '/reviewed', { from, to, pack: await packOf(other, from, to) });

    const [{ id, head, state }] = await proposalsAt('/reviewed');
    expect([pushed.ok, pushed.refusal, head, state]).toEqual([false, 'PUBLISHED_FOR_REVIEW', to, 'open']);
    expect(pushed.body).toContain(`trunkline integrate ${id}`);
  });
});

test('after all that, the monorepo is whole', async () => {
  await fsckRoot(server);
  expect((await server.api('POST', '/verify')).body).toMatchObject({ ok: true, problems: [] });
});
