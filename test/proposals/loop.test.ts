import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { governed, TOKENS } from '../policy/support';
import { Clone, run, until, useServer } from '../support';
import { amend, commitAndPropose, commitByApi, propose, Issuer, proposalOf, read, review, untilState } from './support';

const server = useServer({ tokens: TOKENS });
const ci = new Issuer('ci');
const manual = readFileSync(join(__dirname, '../../docs/agents.md'), 'utf8');
const instructions = /```text\n(.*?)```/s.exec(manual)[1];

/** The command in the lines for AGENTS.md that has these words. */
const told = (words: string) =>
  instructions
    .match(/`[^`]+`/g)
    .find((text) => text.includes(words))
    .slice(1, -1);

async function pass(id: number) {
  await review(server, await proposalOf(server, id), 'lead');
  await until(async () => {
    const proposal = await proposalOf(server, id);
    if (proposal.missing.some(({ kind }) => kind === 'check')) await ci.attest(server, proposal);
    return proposal.state === 'integrated';
  });
}

test('the lines for AGENTS.md lead through a failed check, a comment and a conflict', async () => {
  const policy = { approvals: { min: 1 }, requiredChecks: [{ name: 'test' }], trustedIssuers: [ci.trusted] };
  await governed(server, '/app', policy, 'dev', { a: 'first\n' });
  const settings = /^git clone (-c .*) \\$/m.exec(manual)[1].split(' ');
  const clone = await Clone.from(server.gitUrl('/app', 'bot'), ...settings);
  const sh = async (command: string) => (await run('sh', ['-c', command], { cwd: clone.dir })).stderr;
  await clone.commit({ a: 'broken\n' });
  await clone.commit({ b: 'untidy\n' });
  const [lower, upper] = [...(await sh('git push')).matchAll(/Proposal (\d+) is blocked/g)].map(([, id]) => Number(id));

  await ci.attest(server, await proposalOf(server, lower), { passed: false });
  await untilState(server, lower, 'rejected');
  const failed = await sh('git push');
  expect(failed).toContain('CHECK_FAILED');
  expect(failed.match(/git push/g)).toHaveLength(1);
  clone.write({ a: 'mended\n' });
  expect(await sh(/git add -A.*/.exec(failed)[0])).toContain(`rewrites proposal ${lower}`);

  await server.cli(['proposal', 'review', `${upper}`, '--request-changes', '--comment', 'Tidy b'], { as: 'lead' });
  await until(async () => (await sh('git push')).includes(`the changes that lead asked of proposal ${upper}`));
  expect((await server.cli(['proposal', 'show', `${upper}`], { as: 'bot' })).stdout).toContain('Tidy b');
  clone.write({ b: 'tidy\n' });
  await server.cli(['proposal', 'comment', `${upper}`, 'Why?', '--file', '/app/b', '--line', '1'], { as: 'lead' });
  const amended = await sh(told('--amend'));
  expect(amended).not.toContain('the changes that lead asked');
  const answer = /trunkline (.*--resolve)/.exec(amended)[1].replace('NUMBER', /#(\d+) on/.exec(amended)[1]);
  await server.cli(answer.split(' '), { as: 'bot' });
  expect(await sh('git push')).not.toContain('open thread');

  await pass((await commitByApi(server, '/app', { a: 'theirs\n' }, { as: 'other' })).body.id);
  await untilState(server, lower, 'rejected');
  expect(await sh('git push')).toContain('CONFLICT');
  await sh(told('pull --rebase'));
  clone.write({ a: 'theirs, mended\n' });
  expect(await sh(told('rebase --continue'))).toContain(`rewrites proposal ${upper}`);

  for (const id of [lower, upper]) await pass(id);
  expect(await sh('git push')).toContain(`Proposal ${upper} landed`);
  expect([await read(server, '/app/a'), await read(server, '/app/b')]).toEqual(['theirs, mended\n', 'tidy\n']);
  expect((await server.api('GET', '/proposals?owner=bot')).body.items).toHaveLength(2);
});

describe('an amend of a proposal that landed meanwhile', () => {
  const follow = (clone: Clone, stderr: string) =>
    run('sh', ['-c', /offer the difference: +(.*)/.exec(stderr)[1]], { cwd: clone.dir });

  test('is refused in a stack, and the printed command offers just the difference, under what was on top', async () => {
    const clone = await server.seed('/late', { a: 'a' }, 'dev');
    await clone.git('config', 'push.pushOption', 'stack');
    const lowest = await clone.commit({ kept: 'x', oops: 'x' });
    await clone.commit({ second: 'x' });
    const second = await propose(clone);
    await clone.commit({ top: 'x' });
    const top = await propose(clone, 'stack', 'draft');
    await clone.commit({ oops: null }, `fixup! ${lowest}`);
    await clone.git('-c', 'sequence.editor=:', 'rebase', '-i', '--autosquash', `${lowest}^`);

    const { refusal, stderr } = await propose(clone);
    expect(refusal).toBe('PROPOSAL_ENDED');
    expect(stderr).toContain(`amends proposal ${second.id}, which has landed`);
    expect((await follow(clone, stderr)).stderr).toContain(`Proposal ${top.id} landed`);
    expect(await server.files('/late')).toEqual(['a', 'kept', 'second', 'top']);
  });

  test('is merged with a warning otherwise, and the same command completes it', async () => {
    const clone = await server.seed('/warned', { a: 'a' }, 'dev');
    await commitAndPropose(clone, { kept: 'x', oops: 'x' });
    await amend(clone, { oops: null });

    const { ok, stderr } = await propose(clone);
    expect(ok).toBe(true);
    await follow(clone, stderr);
    expect(await server.files('/warned')).toEqual(['a', 'kept']);
  });

  test('is not confused with a new message, or with more work on the same file', async () => {
    const clone = await server.seed('/further', { a: 'a' }, 'dev');
    await commitAndPropose(clone, { a: 'b' }, 'stack');
    expect(await commitAndPropose(clone, { a: 'c' }, 'stack')).toMatchObject({ ok: true });
    await amend(clone, {}, 'Better words');
    expect(await propose(clone, 'stack')).toMatchObject({ ok: true });
  });
});
