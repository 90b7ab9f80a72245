import { commitAndPropose, propose, read, review, rowsOf, setPolicy, untilState } from '../proposals/support';
import { useServer } from '../support';
import { Pack, rawPush } from '../trunk/wire';
import { blockedOn, governed, TOKENS } from './support';

const server = useServer({ tokens: { ...TOKENS, scoped: { paths: ['/scopes/mine', '/merges/mine'] } } });
const NO_KEYS = { deniedPaths: ['**/*.key'] };

/** More directories, each with a tree of its own, than are walked under the write lock. */
const large = (name = 'file') =>
  Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`d${index}/${name}`, `${name} ${index}`]));

describe('a change too large to judge under the write lock', () => {
  test('is judged before it, and lands or is denied like a small one', async () => {
    const clone = await governed(server, '/direct', NO_KEYS);
    await clone.commit({ ...large(), 'd599/deep/a.key': 'secret' });
    expect((await clone.tryPush()).stderr).toContain('allows no change to /direct/d599/deep/a.key. (POLICY_DENIED)');

    await clone.git('reset', '--hard', 'origin/main');
    await clone.commit(large());
    expect(await server.failpoints.passedBy(() => clone.push())).toContain('study.large');
    expect(await server.failpoints.passedBy(() => clone.commitAndPush({ small: '1' }))).not.toContain('study.large');
  });

  test('never lands on the findings of an older policy', async () => {
    const clone = await governed(server, '/edited', NO_KEYS);
    await clone.commit(large());
    server.failpoints.arm('admit.before', 'hold');
    const pushed = clone.tryPush();
    await server.failpoints.reached('admit.before');
    await setPolicy(server, '/edited', { maxChangedFiles: 599 });
    server.failpoints.release('admit.before');

    expect((await pushed).refusal).toBe('POLICY_CHANGED');
    expect((await clone.tryPush()).stderr).toContain('allows 599 changed files, not 600');
  });

  test('waits for its approval as a proposal, and merges with a main that changed the same directories', async () => {
    const clone = await governed(server, '/proposed', { protectedPaths: [{ glob: 'd599/mine' }] });
    const other = await server.clone('/proposed', 'other');
    const proposal = await blockedOn(server, ['approval'], clone, large('mine'));
    await other.commitAndPush(large('theirs'));

    await review(server, proposal, 'lead');

    await untilState(server, proposal.id, 'integrated');
    expect(await server.files('/proposed')).toHaveLength(1201);
    const [{ integration_id }] = await server.sql('SELECT integration_id FROM proposals WHERE id = $1', [proposal.id]);
    expect((await rowsOf(server, integration_id)).map(({ state }) => state)).toEqual(['clash', 'blocked', 'done']);
  });
});

test('a pack of 7 kB that names 990,000 files has every one of them counted', async () => {
  await setPolicy(server, '/shared', { ...NO_KEYS, maxChangedFiles: 989_999 });
  const pack = new Pack();
  const wide = (count: number, mode: string, id: string) =>
    pack.tree(...Array.from({ length: count }, (_, n): [string, string, string] => [mode, `${1000 + n}`, id]));
  let tree = wide(1000, '100644', pack.add('blob', 'x'));
  for (let depth = 0; depth < 40; depth++) tree = pack.tree(['40000', 'd', tree]);

  const { body } = await rawPush(server, '/shared', { to: pack.commit(wide(990, '40000', tree)), pack });

  expect(body).toContain('allows 989999 changed files, not 990000');
});

describe('a file that one commit adds and the next removes', () => {
  async function addAndRemove(path: string, file: string, as: string, kept: string) {
    const clone = await server.clone(path, as);
    const commit = await clone.commit({ [file]: 'secret' });
    await clone.commit({ [file]: null, [kept]: 'kept' });
    return { clone, commit };
  }
  const followHint = (clone, { stderr }) =>
    clone.git('-c', `alias.mend=!${/git reset --soft .* && git commit/.exec(stderr)[0]} -m Mended`, 'mend');

  test.each(['main', 'refs/for/main'])('is denied on its way to %s, and the hint mends that', async (ref) => {
    const path = `/history-${ref.length}`;
    await server.seed(path, { 'first.txt': 'first' });
    await setPolicy(server, `${path}/api`, NO_KEYS);
    const { clone, commit } = await addAndRemove(path, 'api/a.key', 'dev', 'elsewhere');

    const refused = await clone.tryPush(`HEAD:${ref}`);
    expect(refused.refusal).toBe('POLICY_DENIED');
    expect(refused.stderr).toContain(`${path}/api/a.key, and commit ${commit} has one`);

    await followHint(clone, refused);
    await clone.push(`HEAD:${ref}`);
    expect(await read(server, `${path}/elsewhere`)).toBe('kept');
  });

  test("is refused outside a token's paths", async () => {
    await server.seed('/scopes', { 'mine/a': 'a', 'theirs/a': 'a' });
    const { clone, commit } = await addAndRemove('/scopes', 'theirs/b', 'scoped', 'mine/b');

    const refused = await propose(clone);
    expect(refused.refusal).toBe('OUT_OF_SCOPE');
    expect(refused.stderr).toContain(`Commit ${commit} does.`);

    await followHint(clone, refused);
    expect(await propose(clone)).toMatchObject({ ok: true });
  });

  test("is not confused with main's own changes, which a merge brings into the proposal", async () => {
    const above = await server.seed('/merges', { 'mine/a': 'a', 'theirs/a': 'a' });
    const clone = await server.clone('/merges', 'scoped');
    await clone.commit({ 'mine/c': 'c' });
    await above.commitAndPush({ 'theirs/c': 'c', 'mine/new.key': 'new' });
    await setPolicy(server, '/merges', NO_KEYS);
    await clone.git('pull', '--no-rebase', '--no-edit');

    expect(await commitAndPropose(clone, { 'mine/d': 'd' })).toMatchObject({ ok: true });
    expect(await server.files('/merges/mine')).toEqual(['a', 'c', 'd', 'new.key']);
  });
});
