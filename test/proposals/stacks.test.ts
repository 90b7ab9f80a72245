import { governed, kindsOf, TOKENS } from '../policy/support';
import { run, until, useServer, type Clone } from '../support';
import { landTogether } from '../trunk/support';
import {
  amend,
  commitAndPropose,
  integrate,
  Issuer,
  proposalOf,
  propose,
  read,
  review,
  rowsOf,
  TEN_LINES,
  untilState,
} from './support';

const server = useServer({ tokens: TOKENS });
const ci = new Issuer('ci');
const REVIEWED = { approvals: { min: 1 } };
const TESTED = { requiredChecks: [{ name: 'test' }], trustedIssuers: [ci.trusted] };

/** Oldest first. */
const proposalsAt = async (path: string) => (await server.api('GET', `/proposals?path=${path}`)).body.items.reverse();
const lacks = async ({ id }) => kindsOf((await server.api('GET', `/proposals/${id}/preview`)).body);
const follow = async (clone: Clone, hint: string) =>
  expect(await run('sh', ['-c', hint], { cwd: clone.dir })).toMatchObject({ ok: true });

/** Commits the files a, b and c one by one, and pushes them as a stack. */
async function stackOfThree(path: string, policy: object) {
  const clone = await governed(server, path, policy);
  await clone.git('config', 'push.pushOption', 'stack');
  for (const name of ['a', 'b', 'c']) await clone.commit({ [name]: 'one' });
  expect(await propose(clone)).toMatchObject({ ok: true });
  return { clone, stack: await proposalsAt(path) };
}

async function fixUp(clone: Clone, commit: string, files) {
  await clone.commit(files, `fixup! ${await clone.head(commit)}`);
  await clone.git('-c', 'sequence.editor=true', 'rebase', '--quiet', '--interactive', '--autosquash', 'origin/main');
}

test('each commit is a proposal of its own change, which lands after its parent', async () => {
  const { stack } = await stackOfThree('/order', REVIEWED);
  const [a, b, c] = stack;
  expect(stack).toMatchObject([
    { parentId: null, missing: [{ kind: 'approval' }] },
    { parentId: a.id, missing: [{ kind: 'parent', proposalId: a.id }, { kind: 'approval' }] },
    { parentId: b.id, missing: [{ kind: 'parent', proposalId: b.id }, { kind: 'approval' }] },
  ]);
  expect((await server.api('GET', `/proposals/${b.id}/diff`)).body.match(/^diff .*/gm)).toEqual(['diff --git a/b b/b']);

  for (const upper of [c, b]) await review(server, upper, 'lead');
  expect(await lacks(c)).toEqual(['parent']);
  await review(server, a, 'lead');
  await untilState(server, c.id, 'integrated');
  const log = await (await server.clone('/order')).lines('log', '--first-parent', '--format=%H', '-3');
  expect(log).toEqual([c.head, b.head, a.head]);
});

test('with nothing to wait for, one push lands them all, and a repeat adds nothing', async () => {
  const { clone, stack } = await stackOfThree('/free', {});
  const again = await propose(clone);

  expect(again.stderr.match(/Proposal \d+ landed/g)).toHaveLength(3);
  expect([...stack, ...(await proposalsAt('/free'))].map(({ state }) => state)).toEqual(Array(6).fill('integrated'));
  await clone.commitAndPush({ direct: 'x' });
});

test('`proposal show` gives the stack, the checks that count, a hold, and whole messages as text', async () => {
  const { clone, stack } = await stackOfThree('/shown', { ...REVIEWED, ...TESTED });
  const [a, b, c] = stack;
  await amend(clone, {}, 'Add c\n\nWhy it is needed.\n\x1b[2Jstate integrated');
  const { head } = await propose(clone);
  await ci.attest(server, await proposalOf(server, c.id));
  await server.api(
    'POST',
    `/proposals/${c.id}/reviews`,
    { head, decision: 'request-changes', hold: true },
    { as: 'lead' },
  );

  const { stdout } = await server.cli(['proposal', 'show', `${c.id}`]);
  expect(stdout).toMatch(
    new RegExp(`^  ${a.id} blocked.*\\n  ${b.id} blocked.*\\n  ${c.id} blocked: Add c \\(this one\\)`, 'm'),
  );
  expect(stdout).toContain('test passed for /shown, says ci');
  expect(stdout).toContain('lead: request-changes (a hold)');
  expect(stdout).toContain('    Add c\n\n    Why it is needed.\n    \ufffd[2Jstate integrated\n');
  expect(await proposalOf(server, a.id)).toMatchObject({ checks: [], stack: stack.map(({ id }) => ({ id })) });

  await amend(clone, { c: 'two' });
  expect((await proposalOf(server, (await propose(clone)).id)).checks).toEqual([]);
});

test('going on working voids no approval and no check', async () => {
  const clone = await governed(server, '/onward', { ...TESTED, approvals: { min: 2 } });
  const first = await proposalOf(server, (await commitAndPropose(clone, { a: 'one' }, 'stack')).id);
  await Promise.all([ci.attest(server, first), review(server, first, 'lead')]);
  const next = await commitAndPropose(clone, { a: 'two' }, 'stack');

  expect(await lacks(next)).toEqual(['parent', 'approval', 'check']);
  await review(server, first, 'second');
  await untilState(server, first.id, 'integrated');
  expect(await read(server, '/onward/a')).toBe('one');
});

test('one push updates them all, with any option, and only the altered one loses its approval', async () => {
  const { clone, stack } = await stackOfThree('/update', { approvals: { min: 2 } });
  for (const proposal of stack) await review(server, proposal, 'lead');
  await fixUp(clone, 'HEAD^', { b: 'two' });
  expect(await propose(clone, `proposal=${stack[1].id}`)).toMatchObject({ ok: true, id: stack[2].id });

  const now = await proposalsAt('/update');
  expect(now.map(({ id, head }, at) => [id, head === stack[at].head])).toEqual(
    stack.map(({ id }, at) => [id, at === 0]),
  );
  for (const proposal of now) await review(server, proposal, 'second');
  await untilState(server, now[0].id, 'integrated');
  expect([await lacks(now[1]), await lacks(now[2])]).toEqual([['approval'], ['parent']]);
});

test('a child in the same round as its parent lacks nothing, and keeps its approval', async () => {
  const clone = await governed(server, '/round', REVIEWED, 'dev', { f: TEN_LINES });
  await clone.commit({ f: TEN_LINES.replace('line 0', 'parent') });
  await commitAndPropose(clone, { f: TEN_LINES.replace('line 0', 'child') }, 'stack', 'draft');
  const stack = await proposalsAt('/round');
  for (const proposal of stack) await review(server, proposal, 'lead');

  const [, child] = await landTogether(
    server,
    stack.map(
      ({ id }) =>
        () =>
          integrate(server, id, 'dev'),
    ),
  );
  expect(await rowsOf(server, child.body.operationId)).toMatchObject([{ state: 'done' }]);
  expect(await read(server, '/round/f')).toMatch(/^child\n/);
});

test('a commit on top of a rejected or objected proposal joins it', async () => {
  const clone = await governed(server, '/joins', TESTED);
  const { id } = await commitAndPropose(clone, { a: 'broken' }, 'stack');
  await ci.attest(server, await proposalOf(server, id), { passed: false });
  await untilState(server, id, 'rejected');
  const fix = await commitAndPropose(clone, { a: 'mended' }, 'stack');
  await review(server, fix, 'lead', 'request-changes');
  const answer = await commitAndPropose(clone, { a: 'better' }, 'stack');
  const next = await commitAndPropose(clone, { b: 'x' }, 'stack');

  expect(fix.stderr).toContain(`Proposal ${id} needs mending`);
  expect(await proposalsAt('/joins')).toMatchObject([
    { id, head: answer.head, title: 'Change a', missing: [{ kind: 'check' }] },
    { id: next.id, parentId: id },
  ]);
});

test("a push fails with its lowest rejected proposal, and a child's own failure waits for its parent", async () => {
  const { clone, stack } = await stackOfThree('/fails', TESTED);
  for (const proposal of [stack[1], stack[0]]) await ci.attest(server, proposal, { passed: false });
  await untilState(server, stack[0].id, 'rejected');
  const pushed = await commitAndPropose(clone, { d: 'x' });

  expect(pushed).toMatchObject({
    refusal: 'CHECK_FAILED',
    stderr: expect.stringContaining(`Proposal ${stack[0].id} did not`),
  });
  expect(await lacks(stack[1])).toEqual(['parent', 'check']);
});

test('a push that takes a commit out from under the others is refused until its proposal is closed', async () => {
  const { clone, stack } = await stackOfThree('/skip', REVIEWED);
  await clone.git('rebase', '--quiet', '--onto', 'HEAD~2', 'HEAD~1');
  const refused = await propose(clone);
  expect(refused).toMatchObject({ refusal: 'COMMIT_DROPPED', stderr: expect.stringContaining(`close ${stack[1].id}`) });

  await server.api('POST', `/proposals/${stack[1].id}/close`);
  expect(await propose(clone)).toMatchObject({ ok: true, id: stack[2].id });
  expect((await proposalOf(server, stack[2].id)).parentId).toBe(stack[0].id);
});

test('-o proposal= gives a lower proposal the commit that has no other, and leaves the top its own', async () => {
  const { clone, stack } = await stackOfThree('/named', REVIEWED);
  const [a, b, c] = stack;
  await clone.git('reset', '--hard', a.head);
  const other = await clone.commit({ other: 'x' });
  await clone.git('cherry-pick', c.head);

  const { head } = await propose(clone, `proposal=${b.id}`);
  expect((await proposalsAt('/named')).map((one) => one.head)).toEqual([a.head, other, head]);
});

test('a child whose parent was closed never lands it, and says how to go on', async () => {
  const { clone, stack } = await stackOfThree('/orphan', REVIEWED);
  const [a, b] = stack;
  await review(server, b, 'lead');
  await server.api('POST', `/proposals/${a.id}/close`);
  const { hint } = await until(async () => {
    const now = await proposalOf(server, b.id);
    return now.reason.includes('ended without landing') && now;
  });

  await follow(clone, hint);
  await untilState(server, b.id, 'integrated');
  expect(await server.files('/orphan')).toEqual(['b', 'first.txt']);
});

test("a stack on another owner's proposal waits for it, and follows its amend", async () => {
  const theirs = await governed(server, '/shared', REVIEWED, 'other');
  const lower = await commitAndPropose(theirs, { a: 'old' });
  const mine = await server.clone('/shared', 'dev');
  await mine.git('pull', '--quiet', 'origin', `refs/proposals/${lower.id}/head`);
  const upper = await commitAndPropose(mine, { b: 'x' }, 'stack');
  expect(await proposalOf(server, upper.id)).toMatchObject({
    parentId: lower.id,
    commits: [upper.head],
    authors: ['dev'],
  });
  await review(server, upper, 'lead');

  await amend(theirs, { a: 'new' });
  await review(server, await propose(theirs), 'lead');
  const { hint } = await untilState(server, upper.id, 'rejected');
  await follow(mine, hint);
  expect([await read(server, '/shared/a'), await read(server, '/shared/b')]).toEqual(['new', 'x']);
});

test('part of a stack cannot bring a symlink that a later commit takes away', async () => {
  const clone = await server.seed('/link', { a: 'x' }, 'dev');
  await run('ln', ['-s', '../../out', 'link'], { cwd: clone.dir });
  await clone.commit({});
  await clone.git('rm', '--quiet', 'link');

  expect((await commitAndPropose(clone, { b: 'x' }, 'stack')).refusal).toBe('SYMLINK_ESCAPES');
  expect(await proposalsAt('/link')).toEqual([]);
});

test('commits with a merge among them make one proposal', async () => {
  const clone = await server.seed('/merges', { a: 'x' }, 'dev');
  await server.seed('/merges', { theirs: 'x' });
  await clone.commit({ b: 'x' });
  await clone.git('pull', '--no-rebase', '--no-edit');

  expect(await commitAndPropose(clone, { c: 'x' }, 'stack')).toMatchObject({ ok: true });
  expect(await proposalsAt('/merges')).toMatchObject([{ state: 'integrated' }]);
});
