import type { RepoPath } from '../../core/paths';
import { isSignedBy, type SignedStatement } from '../../core/policy/attestation';
import type { Policy } from '../../core/policy/document';
import type { Statement } from '../../core/policy/statement';
import { refusal, type Refusal } from '../../core/refusal';
import { oneLine, plainText, shellWord } from '../../core/text';
import { findPolicy, insertAttestation } from '../../db/policy';
import type { Proposal } from '../../db/proposals/proposals';
import { pokeTrains } from '../../db/trains/riders';
import type { Monorepo } from '../monorepo';
import { newsOf } from '../operations/news';
import { changeFact } from './facts';

/** An issuer's clock may be this far ahead. A statement dated later would outlive its limit, and outrank a later failure. */
const CLOCK_SKEW_MS = 60_000;

export function submitAttestation(
  repo: Monorepo,
  actor: string,
  proposal: Proposal,
  content: Statement & { path: RepoPath },
  signed: SignedStatement,
): Promise<Statement | Refusal> {
  return changeFact(repo, async (tx) => {
    const refused = distrust(await findPolicy(tx, content.path), content, signed);
    if (refused) return refused;
    const shown = { ...content, summary: content.summary && plainText(content.summary) };
    await Promise.all([insertAttestation(tx, shown, signed), pokeTrains(tx)]);
    return {
      result: content,
      news: newsOf(proposal, 'proposal.attested', { requester: actor }, { attestation: shown }),
    };
  });
}

function distrust(policy: Policy | undefined, content: Statement, signed: SignedStatement): Refusal | undefined {
  const { path, issuer, policyVersion } = content;
  const hint = `Compare it with the policy: trunkline policy show ${shellWord(path)}`;
  if (policy?.version !== policyVersion) {
    return refusal(
      'POLICY_CHANGED',
      `The policy of ${path} is not at version ${policyVersion}.`,
      'Run the check again.',
    );
  }
  const untrusted = (reason: string): Refusal => refusal('UNTRUSTED_ATTESTATION', `${oneLine(reason)}.`, hint);
  const { requiredChecks = [], trustedIssuers = [] } = policy.document;
  const check = requiredChecks.find(({ name }) => name === content.check);
  if (!check) return untrusted(`The policy requires no check named ${content.check}`);
  if (check.run !== undefined) return untrusted(`Trunkline runs the check ${check.name} itself`);
  if (check.issuers?.includes(issuer) === false) return untrusted(`${issuer} is not an issuer of ${check.name}`);
  if (!trustedIssuers.some(({ name, publicKey }) => name === issuer && isSignedBy(signed, publicKey))) {
    return untrusted(`The signature is not that of a trusted issuer named ${issuer}`);
  }
  return Date.parse(content.issuedAt) > Date.now() + CLOCK_SKEW_MS
    ? untrusted('issuedAt lies in the future')
    : undefined;
}
