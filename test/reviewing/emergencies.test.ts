import { audited, blockedOn, governed, revoke } from '../policy/support';
import {
  commitAndPropose,
  eventsOf,
  integrate,
  Issuer,
  proposalOf,
  propose,
  read,
  review,
  setPolicy,
  untilState,
} from '../proposals/support';
import { useServer } from '../support';
import { expire, mint } from '../tokens/support';
import { checked, offerAll, statesOf } from '../trains/support';

const server = useServer({
  settings: { allowOverride: true },
  tokens: {
    dev: {},
    other: {},
    lead: { roles: ['push', 'review'] },
    second: { roles: ['review'] },
    narrow: { roles: ['push', 'review'], paths: ['/undone/docs', '/orphan/docs'] },
    local: { roles: ['admin'], paths: ['/nested/inner'] },
  },
});
const ci = new Issuer('ci');
const CHECKED = { requiredChecks: [{ name: 'test' }], trustedIssuers: [ci.trusted] };
const APPROVED = { approvals: { min: 1 } };
const override = async ({ id }, as = 'admin') => (await integrate(server, id, as, { override: 'It is on fire' })).body;
const adopt = async ({ id }, as, body = {}) => (await server.api('POST', `/proposals/${id}/adopt`, body, { as })).body;

describe('an override', () => {
  test('lands a proposal without what it lacks, and is marked, audited and sent as an event', async () => {
    const clone = await governed(server, '/fire', { ...APPROVED, ...CHECKED });
    const proposal = await blockedOn(server, ['approval', 'check'], clone, { a: '1' });
    await review(server, proposal, 'lead', 'request-changes');
    for (const as of ['dev', 'lead']) expect(await override(proposal, as)).toMatchObject({ code: 'ROLE_REQUIRED' });
    expect((await integrate(server, proposal.id, 'admin', { override: ' ' })).status).toBe(400);

    const { code, stdout } = await server.cli(['integrate', `${proposal.id}`, '--override', 'It is on fire', '--wait']);

    expect([code, await read(server, '/fire/a')]).toEqual([0, '1']);
    expect(stdout).toContain('warning: it landed without 1 approval, for /fire');
    expect((await proposalOf(server, proposal.id)).override).toMatchObject({ by: 'admin', reason: 'It is on fire' });
    expect(await audited(server, '/fire', 'proposal.overridden')).toEqual(['admin proposal.overridden']);
    expect((await eventsOf(server, proposal.id, 'integrated')).at(-2)).toMatchObject({
      what: 'overridden',
      data: {
        requester: 'admin',
        reason: 'It is on fire',
        waived: [{ kind: 'changes' }, { kind: 'approval' }, { kind: 'check' }],
      },
    });
  });

  test('takes an admin of every policy concerned, and leaves no mark where nothing was missing', async () => {
    const proposal = await blockedOn(server, ['approval'], await governed(server, '/nested/inner', APPROVED), {
      a: '1',
    });
    await setPolicy(server, '/nested', { maxChangedFiles: 10 });
    expect(await override(proposal, 'local')).toMatchObject({ code: 'OUT_OF_SCOPE' });
    await setPolicy(server, '/nested', {});
    expect(await override(proposal, 'local')).toMatchObject({ state: 'integrated', override: { by: 'local' } });

    const free = await commitAndPropose(await server.seed('/free', { a: '1' }), { a: '2' }, 'draft');
    expect(await override(free)).toMatchObject({ state: 'integrated', override: null });
  });

  test('passes no denial, failed check, conflict, scope or parent', async () => {
    const author = await mint(server, 'shrinking');
    await governed(server, '/never', { ...CHECKED, deniedPaths: ['secret'] });
    const offer = async (files, as = 'dev') => commitAndPropose(await server.clone('/never', as), files);
    const [denied, failing, winner, loser] = [
      await offer({ secret: '1' }),
      await offer({ f: '1' }),
      await offer({ c: '1' }),
      await offer({ c: '2' }, 'other'),
    ];
    const outside = await offer({ o: '1' }, author);
    await server.api('PATCH', '/tokens/shrinking', { paths: ['/elsewhere'] });
    await ci.attest(server, await untilState(server, failing.id, 'blocked'), { passed: false });
    const clone = await server.clone('/never', 'dev');
    await clone.commit({ parent: '1' });
    const child = await commitAndPropose(clone, { child: '1' }, 'stack');

    const answers = [];
    for (const proposal of [denied, failing, outside, child, winner, loser]) answers.push(await override(proposal));

    expect(answers.map(({ code, state }) => code ?? state)).toEqual([
      'POLICY_DENIED',
      'CHECK_FAILED',
      'OUT_OF_SCOPE',
      'POLICY_BLOCKED',
      'integrated',
      'CONFLICT',
    ]);
    expect(await server.files('/never')).toEqual(['c', 'first.txt']);
  });

  test('takes a proposal out of its train, past those ahead', async () => {
    await checked(server, '/train');
    const ids = await offerAll(server, '/train', 'ahead', 'urgent');

    expect(await override({ id: ids[1] })).toMatchObject({ state: 'integrated', override: { by: 'admin' } });
    expect(await statesOf(server, ids)).toEqual(['blocked', 'integrated']);
    expect(await server.sql('SELECT FROM riders WHERE proposal_id = $1', [ids[1]])).toEqual([]);
  });

  test('that did not land its proposal is of no use to a later try', async () => {
    const proposal = await commitAndPropose(await governed(server, '/once', { deniedPaths: ['a'] }), { a: '1' });
    expect(await override(proposal)).toMatchObject({ code: 'POLICY_DENIED' });
    await setPolicy(server, '/once', APPROVED);

    expect((await integrate(server, proposal.id, 'dev')).body).toMatchObject({ state: 'blocked', override: null });
  });
});

describe('adoption', () => {
  test("lands an approved proposal whose owner's token was revoked, in the hands of one who may make the change", async () => {
    const clone = await governed(server, '/orphan', { ...APPROVED, ...CHECKED }, await mint(server, 'leaver'));
    const proposal = await blockedOn(server, ['approval', 'check'], clone, { a: '1' });
    await review(server, proposal, 'second');
    expect(await adopt(proposal, 'other')).toMatchObject({ code: 'NOT_OWNER' });
    await revoke(server, 'leaver');
    expect((await untilState(server, proposal.id, 'rejected')).hint).toContain(`proposal adopt ${proposal.id}`);
    expect(await adopt(proposal, 'narrow')).toMatchObject({ code: 'OUT_OF_SCOPE' });

    expect((await server.cli(['proposal', 'adopt', `${proposal.id}`], { as: 'other' })).stdout).toMatch(
      /belongs to other/,
    );
    await ci.attest(server, proposal);

    expect(await untilState(server, proposal.id, 'integrated')).toMatchObject({
      owner: 'other',
      authors: ['other', 'leaver'],
    });
    expect((await eventsOf(server, proposal.id, 'integrated')).filter(({ what }) => what === 'adopted')).toMatchObject([
      { data: { requester: 'other', owner: 'other', formerOwner: 'leaver' } },
    ]);
  });

  test('makes an author of the new owner, whose approval no longer counts, and who can update it', async () => {
    const clone = await governed(server, '/taken', { approvals: { min: 2 } }, await mint(server, 'lapsed'));
    const proposal = await blockedOn(server, ['approval'], clone, { a: '1' });
    await review(server, proposal, 'lead');
    await expire(server, 'lapsed');
    await adopt(proposal, 'lead');
    await review(server, proposal, 'second');
    const { body } = await server.api('GET', `/proposals/${proposal.id}/preview`);
    expect(body.missing).toMatchObject([{ except: ['lapsed', 'lead', 'second'] }]);

    const heir = await server.clone('/taken', 'lead');
    await heir.git('pull', 'origin', `refs/proposals/${proposal.id}/head`);
    expect(await commitAndPropose(heir, { a: '2' })).toMatchObject({ ok: true, id: proposal.id });
  });

  test("by an admin hands over anyone's proposal, and leaves a draft a draft", async () => {
    const push = async (as) => {
      const clone = await server.clone('/handed', as);
      await clone.commit({ [as]: '1' });
      await clone.push('HEAD:refs/for/main/topic', '--push-option=draft');
      return { clone, ...(await server.api('GET', `/proposals?owner=${as}&path=/handed`)).body.items[0] };
    };
    const [proposal] = [await push('dev'), await push('other')];
    const codes = [
      await adopt(proposal, 'dev', { owner: 'other' }),
      await adopt(proposal, 'admin', { owner: 'second' }),
      await adopt(proposal, 'admin', { owner: 'nobody' }),
    ];
    expect(codes.map(({ code }) => code)).toEqual(['ROLE_REQUIRED', 'ROLE_REQUIRED', 'NOT_FOUND']);

    expect(await adopt(proposal, 'admin', { owner: 'other' })).toMatchObject({
      owner: 'other',
      topic: null,
      reason: 'It is a draft.',
    });
    expect(await propose(proposal.clone, `proposal=${proposal.id}`)).toMatchObject({ refusal: 'NOT_OWNER' });
  });
});

test('whoever may review and push a change may propose reverting it', async () => {
  const clone = await server.seed('/undone', { 'docs/a': '1', b: '1' }, 'dev');
  const [docs, code] = [await commitAndPropose(clone, { 'docs/a': '2' }), await commitAndPropose(clone, { b: '2' })];
  const revert = async ({ operationId }, as) => {
    const { body } = await server.api('POST', `/operations/${operationId}/revert`, {}, { as });
    return body.code ?? body.state;
  };

  expect([await revert(docs, 'other'), await revert(docs, 'second'), await revert(code, 'narrow')]).toEqual([
    'NOT_OWNER',
    'ROLE_REQUIRED',
    'OUT_OF_SCOPE',
  ]);
  expect([await revert(docs, 'narrow'), await revert(code, 'lead')]).toEqual(['integrated', 'integrated']);
  expect([await read(server, '/undone/docs/a'), await read(server, '/undone/b')]).toEqual(['1', '1']);
});
