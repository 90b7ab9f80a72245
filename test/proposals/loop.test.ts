import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { governed, TOKENS } from '../policy/support';
import { Clone, run, until, useServer } from '../support';
import { commitByApi, Issuer, proposalOf, read, review, untilState } from './support';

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

test('the lines for AGENTS.md lead through a failed check, an objection and a conflict', async () => {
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
  clone.write({ a: 'mended\n' });
  expect(await sh(/git add -A.*/.exec(failed)[0])).toContain(`rewrites proposal ${lower}`);

  await server.cli(['proposal', 'review', `${upper}`, '--request-changes', '--comment', 'Tidy b'], { as: 'lead' });
  await until(async () => (await sh('git push')).includes(`the changes that lead asked of proposal ${upper}`));
  expect((await server.cli(['proposal', 'show', `${upper}`], { as: 'bot' })).stdout).toContain('Tidy b');
  clone.write({ b: 'tidy\n' });
  expect(await sh(told('--amend'))).not.toContain('the changes that lead asked');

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
