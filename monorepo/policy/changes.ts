import { isDeepStrictEqual } from 'node:util';
import { deny, hasRole, type Requester } from '../../core/access';
import type { RepoPath } from '../../core/paths';
import { isSignedBy, type SignedStatement, type Statement } from '../../core/policy/attestation';
import type { Policy, PolicyDocument } from '../../core/policy/document';
import { leaseHeld, type Lease } from '../../core/policy/leases';
import { refusal, type Refusal } from '../../core/refusal';
import { oneLine, shellWord } from '../../core/text';
import { insertAttestation } from '../../db/attestations';
import { findLease, findLeasesAround, insertLease, setLeaseLife } from '../../db/leases';
import { findPolicy, insertPolicy, type PolicyVersion } from '../../db/policies';
import type { Proposal } from '../../db/proposals';
import type { Monorepo } from '../monorepo';
import { changeFact, newsOf, type News } from '../proposals/news';

/** An issuer's clock may be this far ahead. A statement dated later would outlive its limit, and outrank a later failure. */
const CLOCK_SKEW_MS = 60_000;

/** The same document again is no new version, since a new version voids every attestation. */
export function setPolicy(
  repo: Monorepo,
  actor: string,
  path: RepoPath,
  document: PolicyDocument,
): Promise<PolicyVersion | Refusal> {
  return changeFact(repo, async (tx) => {
    const current = await findPolicy(tx, path);
    if (current && isDeepStrictEqual(current.document, document)) return { result: current };
    const policy = await insertPolicy(tx, path, document, actor);
    return { result: policy, news: { type: 'policy.changed', actor, path, data: { version: policy.version } } };
  });
}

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
    await insertAttestation(tx, content, signed);
    return { result: content, news: newsOf(proposal, 'attested', actor, { attestation: content }) };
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
  if (check.issuers?.includes(issuer) === false) return untrusted(`${issuer} is not an issuer of ${check.name}`);
  if (!trustedIssuers.some(({ name, publicKey }) => name === issuer && isSignedBy(signed, publicKey))) {
    return untrusted(`The signature is not that of a trusted issuer named ${issuer}`);
  }
  return Date.parse(content.issuedAt) > Date.now() + CLOCK_SKEW_MS
    ? untrusted('issuedAt lies in the future')
    : undefined;
}

function leaseNews(what: string, actor: string, { id, scope, mode, holder, expiresAt }: Lease): News {
  return { type: `lease.${what}`, actor, path: scope, data: { leaseId: id, mode, holder, expiresAt } };
}

export function takeLease(
  repo: Monorepo,
  wanted: Omit<Lease, 'id' | 'expiresAt'>,
  ttlSeconds: number,
): Promise<Lease | Refusal> {
  return changeFact(repo, async (tx) => {
    const overlapping = wanted.mode === 'exclusive' ? await findLeasesAround(tx, [wanted.scope]) : [];
    const rival = overlapping.find(({ mode }) => mode === 'exclusive');
    if (rival) return leaseHeld(rival);
    const lease = await insertLease(tx, wanted, ttlSeconds);
    return { result: lease, news: leaseNews('taken', lease.holder, lease) };
  });
}

/** Renews a live lease, which keeps its token, or with no time left releases it. */
export function retimeLease(
  repo: Monorepo,
  requester: Requester,
  id: number,
  ttlSeconds: number,
): Promise<Lease | Refusal> {
  const ended = refusal(
    'NOT_FOUND',
    `Lease ${id} has ended, or never was.`,
    'Take a new one: trunkline lease take PATH',
  );
  return changeFact(repo, async (tx) => {
    const held = await findLease(tx, id);
    if (!held) return ended;
    if (held.holder !== requester.name && !hasRole(requester, 'admin')) {
      return refusal('NOT_OWNER', `Lease ${id} belongs to ${held.holder}.`, 'Ask its holder or an admin.');
    }
    const refused = deny(requester, 'push', held.scope);
    const lease = refused ? undefined : await setLeaseLife(tx, id, ttlSeconds);
    if (!lease) return refused ?? ended;
    return { result: lease, news: leaseNews(ttlSeconds > 0 ? 'renewed' : 'released', requester.name, lease) };
  });
}
