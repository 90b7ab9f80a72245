import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blockedOn, governed, kindsOf, mint, revoke, TOKENS } from '../policy/support';
import { run, scratch, until, useServer } from '../support';
import { untilQueued } from '../trunk/support';
import {
  amend,
  commitAndPropose,
  eventsOf,
  integrate,
  Issuer,
  proposalOf,
  propose,
  read,
  review,
  setPolicy,
  TEN_LINES,
  untilState,
} from './support';

const server = useServer({ tokens: TOKENS });
const ci = new Issuer('ci');
const TESTED = { requiredChecks: [{ name: 'test' }], trustedIssuers: [ci.trusted] };
const REVIEWED = { approvals: { min: 1 } };

const lacks = async ({ id }) => kindsOf((await server.api('GET', `/proposals/${id}/preview`)).body);
const reviewWith = ({ id, head }, body: object, as = 'lead') =>
  server.api('POST', `/proposals/${id}/reviews`, { head, ...body }, { as });
const hold = (proposal) => reviewWith(proposal, { decision: 'request-changes', hold: true });
const edited = (...edits: [number, string][]) =>
  edits.reduce((text, [line, to]) => text.replace(`line ${line}`, to), TEN_LINES);

describe('what lands is what was meant', () => {
  test('an amend replaces the version that waited for a check', async () => {
    const clone = await governed(server, '/amended', TESTED);
    const old = await blockedOn(server, ['check'], clone, { a: 'old' });
    await amend(clone, { a: 'new' });
    const amended = await proposalOf(server, (await propose(clone)).id);
    for (const version of [old, amended]) await ci.attest(server, version);

    expect(amended.id).toBe(old.id);
    await untilState(server, old.id, 'integrated');
    expect(await read(server, '/amended/a')).toBe('new');
  });

  test.each([[[]], [['stack']]])(
    'unrelated work on top does not end an objection, with the options %j',
    async (options) => {
      const path = `/unrelated${options.length}`;
      const clone = await server.seed(path, { a: 'a' }, 'dev');
      const first = await commitAndPropose(clone, { bad: 'x' }, 'draft', ...options);
      await review(server, first, 'lead', 'request-changes');

      await blockedOn(server, ['changes'], clone, { unrelated: 'x' }, ...options);
      expect(await server.files(path)).toEqual(['a']);
      await commitAndPropose(clone, { bad: null }, ...options);
      expect(await server.files(path)).toEqual(['a', 'unrelated']);
    },
  );

  test('the top of three topics does not land a bottom that has been amended, and says what to rebase on', async () => {
    const clone = await governed(server, '/topics', TESTED);
    const push = async (topic: string) =>
      proposalOf(server, Number(/proposal (\d+)/.exec((await clone.push(`HEAD:refs/for/main/${topic}`)).stderr)[1]));
    const stack = [];
    for (const name of ['a', 'b', 'c']) stack.push(await clone.commit({ [name]: 'old' }).then(() => push(name)));
    const [bottom, , top] = stack;
    await clone.git('checkout', '--quiet', bottom.head);
    await amend(clone, { a: 'new' });
    await push('a');
    await ci.attest(server, top);

    const waiting = await until(async () => {
      const now = await proposalOf(server, top.id);
      return kindsOf(now).join() === 'superseded' && now;
    });
    expect(waiting.missing[0].proposalId).toBe(bottom.id);
    expect(await server.files('/topics')).toEqual(['first.txt']);
    await clone.git('checkout', '--quiet', top.head);
    await run('sh', ['-c', waiting.hint], { cwd: clone.dir });
    await ci.attest(server, await proposalOf(server, top.id));
    await untilState(server, top.id, 'integrated');
    expect(await read(server, '/topics/a')).toBe('new');
  });

  test('a check that failed by a fluke can be run again after an empty commit', async () => {
    const key = join(scratch('ci'), 'key');
    writeFileSync(key, ci.key.export({ format: 'pem', type: 'pkcs8' }));
    const clone = await governed(server, '/fluke', TESTED);
    const { id } = await blockedOn(server, ['check'], clone, { a: 'a' });
    await ci.attest(server, await proposalOf(server, id), { passed: false });
    await untilState(server, id, 'rejected');
    await clone.commit({}, 'Try again');
    expect(await propose(clone)).toMatchObject({ id, refusal: 'CHECK_FAILED' });

    const { stdout } = await server.cli(['attest', 'run', `${id}`, '--key', key, '--', 'true']);
    expect(stdout).toMatch(/Attested that test passed[^]*trunkline integrate/);
    expect((await integrate(server, id)).status).toBe(200);
  });

  test('an approval ends when the base moves so that the same head makes another change', async () => {
    const clone = await governed(server, '/moved', REVIEWED);
    const base = await clone.head();
    await clone.commit({ guard: 'x' });
    const lower = await propose(clone, 'draft');
    await clone.commit({ guard: null, harmless: 'x' });
    const upper = await propose(clone, 'draft', 'new');
    await reviewWith(upper, { decision: 'approve', base });
    await review(server, lower, 'second');
    await integrate(server, lower.id);

    expect(kindsOf((await integrate(server, upper.id)).body)).toEqual(['approval']);
    expect((await reviewWith(upper, { decision: 'approve', base })).body.code).toBe('BASE_CHANGED');
    expect(await server.files('/moved')).toEqual(['first.txt', 'guard']);
  });
});

describe('an approval', () => {
  /** Main changes the last line of `f` after a change to its first line was approved. The clone is then rebased. */
  async function approvedAndRebased(path: string) {
    const clone = await server.seed(path, { f: TEN_LINES }, 'dev');
    await review(server, await commitAndPropose(clone, { f: edited([0, 'mine']) }, 'draft'), 'lead');
    await server.seed(path, { f: edited([9, 'theirs']) });
    await setPolicy(server, path, REVIEWED);
    await clone.git('pull', '--rebase');
    return clone;
  }

  test('survives a new message and a rebase over a change to the same file', async () => {
    const clone = await approvedAndRebased('/survives');
    await amend(clone, {}, 'Reworded');
    expect((await propose(clone)).stderr).toContain('landed');
  });

  test('does not survive the same lines in another place', async () => {
    const clone = await approvedAndRebased('/elsewhere');
    await amend(clone, { f: edited([0, 'line 1'], [9, 'theirs']).replace('line 1\nline 1', 'line 1\nmine') });
    expect(await lacks(await propose(clone))).toEqual(['approval']);
  });

  test('is not for whoever pushed a commit that has since been rewritten', async () => {
    const theirs = await commitAndPropose(await governed(server, '/author', REVIEWED, 'lead'), { a: 'x' }, 'draft');
    const clone = await server.clone('/author', 'dev');
    await clone.git('pull', '--quiet', 'origin', theirs.head);
    await commitAndPropose(clone, { b: 'x' });
    await clone.git('reset', '--soft', 'HEAD~2');
    await clone.commit({}, 'All mine');
    const squashed = await propose(clone, `proposal=${theirs.id + 1}`);

    expect((await review(server, squashed, 'lead')).body.code).toBe('SELF_APPROVAL');
    expect((await proposalOf(server, squashed.id)).authors).toEqual(['dev', 'lead']);
    expect(await lacks(theirs)).toEqual(['approval']);
  });

  test('is not for whoever first pushed the commit to main, and was refused', async () => {
    const clone = await governed(server, '/sneaked', REVIEWED, 'lead');
    const lower = await clone.commit({ a: 'x' });
    await clone.commit({ b: 'x' });
    expect((await clone.tryPush()).refusal).toBe('POLICY_BLOCKED');
    await clone.git('remote', 'set-url', 'origin', server.gitUrl('/sneaked', 'dev'));

    const upper = await propose(clone, 'stack');
    for (const proposal of [upper, { id: upper.id - 1, head: lower }])
      expect((await review(server, proposal, 'lead')).body.code).toBe('SELF_APPROVAL');
  });
});

describe('a request for changes', () => {
  async function objected(
    path: string,
    files = { f: edited([0, 'bad']) },
    object = (one) => review(server, one, 'lead', 'request-changes'),
  ) {
    const clone = await server.seed(path, { f: TEN_LINES }, 'dev');
    const proposal = await commitAndPropose(clone, files, 'draft');
    expect((await object(proposal)).status).toBe(200);
    return { clone, proposal };
  }

  test.each([
    ['a change to its file', '/kept1', { f: edited([9, 'theirs']) }],
    ['a conflict', '/kept2', { f: edited([0, 'theirs']) }],
    ['a rename of its file', '/kept3', { f: null, g: TEN_LINES }],
  ])('outlasts a rebase over %s', async (_, path, theirs) => {
    const { clone } = await objected(path);
    await server.seed(path, theirs);
    await clone.git('pull', '--rebase', '--strategy-option=theirs');
    expect(await lacks(await propose(clone))).toEqual(['changes']);
  });

  test('follows the change to a new proposal, even after its own was closed and collected', async () => {
    const { clone, proposal } = await objected('/reborn');
    await server.api('POST', `/proposals/${proposal.id}/close`);
    await server.api('POST', '/gc', { graceSeconds: 0 });
    await amend(clone, {}, 'Something else');
    const again = await proposalOf(server, (await propose(clone)).id);

    expect(again.missing).toMatchObject([{ kind: 'changes', proposalId: proposal.id, reviewer: 'lead' }]);
    await review(server, again, 'lead');
    await untilState(server, again.id, 'integrated');
  });

  test('comes back with its change, unless its reviewer approved that very change', async () => {
    const { clone, proposal } = await objected('/back');
    await amend(clone, { f: edited([0, 'good']) });
    await review(server, await propose(clone, 'draft'), 'lead');
    await amend(clone, { f: edited([0, 'bad']) }, 'As it was');
    const back = await propose(clone, 'draft');
    expect([back.id, await lacks(back)]).toEqual([proposal.id, ['changes']]);

    await review(server, back, 'lead');
    expect((await commitAndPropose(clone, { more: 'x' })).stderr).toContain('landed');
  });

  test('with a hold stands whatever is pushed, until its reviewer lifts it', async () => {
    const { clone, proposal } = await objected('/held', undefined, hold);
    await amend(clone, { f: edited([0, 'good']) });
    expect(await lacks(await propose(clone))).toEqual(['changes']);
    const lift = (as: string, ...flags: string[]) =>
      server.cli(['proposal', 'lift', `${proposal.id}`, ...flags], { as });

    expect((await lift('second', '--reviewer', 'lead')).stderr).toContain('ROLE_REQUIRED');
    expect((await lift('lead')).code).toBe(0);
    await untilState(server, proposal.id, 'integrated');
  });

  test("with a hold stops any proposal that carries one of its files' changes, until an admin lifts it", async () => {
    const files = { f: edited([0, 'bad']), g: 'bad too' };
    const { proposal } = await objected('/carried/dir', files, hold);
    const above = await server.clone('/carried', 'other');
    const copy = await blockedOn(server, ['changes'], above, { 'dir/g': files.g, own: 'x' });
    const innocent = await commitAndPropose(await server.clone('/carried/dir', 'other'), { f: edited([9, 'fine']) });

    expect(innocent.stderr).toContain('landed');
    expect(copy.hint).toBe(`trunkline proposal lift ${proposal.id} --reviewer lead`);
    await server.api('POST', `/proposals/${proposal.id}/lift`, { reviewer: 'lead' });
    await untilState(server, copy.id, 'integrated');
    expect((await reviewWith(proposal, { decision: 'approve', hold: true })).status).toBe(400);
  });
});

describe('every change of state has an event, a reason and a way forward', () => {
  test('when a wait runs out, is asked for again, is cancelled, is retried, and is withdrawn', async () => {
    const { id, operationId } = await blockedOn(server, ['approval'], await governed(server, '/told', REVIEWED), {
      a: 'a',
    });
    const hint = `trunkline integrate ${id}`;
    await server.sql('UPDATE operations SET deadline = now() WHERE id = $1', [operationId]);
    await server.api('POST', `/operations/${operationId}/retry`);
    expect(await untilState(server, id, 'rejected')).toMatchObject({
      reason: expect.stringContaining('7 days'),
      hint: expect.stringContaining(hint),
    });
    await integrate(server, id);
    await server.api('POST', `/operations/${operationId}/cancel`);
    expect(await proposalOf(server, id)).toMatchObject({
      state: 'open',
      reason: expect.stringContaining('by admin'),
      hint,
    });
    await server.api('POST', `/operations/${operationId}/retry`);
    await untilState(server, id, 'blocked');
    await server.api('POST', `/proposals/${id}/close`, {}, { as: 'dev' });

    const events = (await eventsOf(server, id, 'closed')).filter(({ what }) => what !== 'candidate');
    expect(events.map(({ what }) => what).join(' ')).toBe(
      'published blocked rejected requested blocked cancelled requested blocked closed',
    );
    expect([events.at(-1).data.reason, (await proposalOf(server, id)).reason]).toEqual(
      Array(2).fill('dev withdrew it.'),
    );
  });

  test('when a round refuses a row before it looks at the proposal', async () => {
    await server.seed('/revoked', { a: 'a' });
    const clone = await server.clone('/revoked', await mint(server, 'brief', ['push']));
    server.failpoints.arm('claim.before', 'hold');
    const pushing = commitAndPropose(clone, { b: 'b' });
    await untilQueued(server, 1);
    await revoke(server, 'brief');
    server.failpoints.release('claim.before');

    expect(await eventsOf(server, (await pushing).id, 'rejected')).toMatchObject([
      { what: 'published' },
      { data: { refusal: { code: 'TOKEN_REVOKED' } } },
    ]);
  });
});
