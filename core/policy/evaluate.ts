import { STAYS_IN_HISTORY, type Requester } from '../access';
import type { Oid } from '../oid';
import { childOf } from '../paths';
import { refusal, type Refusal } from '../refusal';
import { printable, shellWord, type ByteString } from '../text';
import { isPlain, revealedBy } from '../trains/checks';
import { mendAdvice, quoteTail } from '../trains/runs';
import type { ChangedFiles } from './changed-files';
import type { Policy, RequiredCheck } from './document';
import { entriesFor, type Person } from './people';
import { combine, type Missing, type Ruling } from './ruling';

export type Author = Pick<Requester, 'name' | 'kind'>;

/** An attestation whose signature was good under this version of the policy. */
export interface Attested {
  check: string;
  issuer: string;
  subject: Oid;
  passed: boolean;
  ageSeconds: number;
  url?: string | null;
  summary?: string | null;
}

/** A change as one policy sees it. */
export interface Evidence {
  /** The changed files in the policy's directory. */
  files: ChangedFiles;
  /** That directory's tree, if the change lands. */
  tree: Oid;
  head: Oid;
  owner: Author;
  /** The owner, and whoever first published any other commit that would land. */
  authors: Author[];
  approvers: string[];
  /** Who has asked for it to land. */
  integrators: string[];
  /** The groups of all these people. Absent if the policy names no group. */
  members?: Person[];
  attestations: Attested[];
  hasProvenance: boolean;
  proposalId?: number;
}

export function evaluate(policy: Policy, evidence: Evidence): Ruling {
  const { path, document } = policy;
  const { integrators, requireAgentProvenance, requiredChecks = [] } = document;
  const missing = missingApprovals(policy, evidence);
  if (requireAgentProvenance && byAgent(evidence) && !evidence.hasProvenance) {
    missing.push({ kind: 'provenance', path, message: `the agent's provenance record, for ${path}` });
  }
  if (integrators && !evidence.integrators.some((name) => isListed(integrators, name, evidence))) {
    const message = `a go-ahead from ${integrators.join(' or ')}, for ${path}`;
    missing.push({ kind: 'integrator', path, message, from: integrators });
  }
  return combine([
    { denials: denials(policy, evidence), missing },
    ...requiredChecks.filter(isPlain).map((check) => judgeCheck(policy, check, evidence)),
  ]);
}

function isListed(list: string[], name: string, { members }: Evidence): boolean {
  const person = members?.find((member) => member.name === name) ?? { name, groups: [] };
  return entriesFor(person).some((entry) => list.includes(entry));
}

function byAgent({ authors }: Evidence): boolean {
  return authors.some(({ kind }) => kind === 'agent');
}

function denied({ path }: Policy, reason: string): Refusal {
  return refusal(
    'POLICY_DENIED',
    `The policy of ${path} ${reason}.`,
    `To read it: trunkline policy show ${shellWord(path)}`,
  );
}

export function checkFailed({ path }: Policy, { check, issuer, url, summary }: Attested, proposalId?: number): Refusal {
  const reason = refusal(
    'CHECK_FAILED',
    `The policy of ${path} requires the check ${check}, which ${issuer} saw fail.`,
    ...quoteTail(summary ?? ''),
    ...(url ? [`The whole log: ${url}`] : []),
    mendAdvice(proposalId),
    ...(proposalId ? [`Or have ${issuer} run the check again, and then: trunkline integrate ${proposalId}`] : []),
  );
  return { ...reason, reveals: [path] };
}

/** For a denied file that a commit changes and a later one puts back. */
export function deniedInHistory({ path }: Policy, file: ByteString, commit: Oid): Refusal {
  return refusal(
    'POLICY_DENIED',
    `The policy of ${path} allows no change to ${childOf(path, printable(file))}, and commit ${commit} has one.`,
    ...STAYS_IN_HISTORY,
  );
}

function denials(policy: Policy, evidence: Evidence): Refusal[] {
  const { files, authors } = evidence;
  const { allowedAuthors, maxChangedFiles = Infinity } = policy.document;
  const stranger = allowedAuthors && authors.find(({ name }) => !isListed(allowedAuthors, name, evidence));
  const forbidden = files.denied;
  return [
    ...(stranger ? [`takes no commits from ${stranger.name}`] : []),
    ...(forbidden === undefined ? [] : [`allows no change to ${childOf(policy.path, printable(forbidden))}`]),
    ...(files.count > maxChangedFiles ? [`allows ${maxChangedFiles} changed files, not ${files.count}`] : []),
  ].map((reason) => denied(policy, reason));
}

function missingApprovals({ path, document }: Policy, evidence: Evidence): Missing[] {
  const { approvals, protectedPaths = [], agentAutonomy } = document;
  const { files, owner, authors } = evidence;
  const others = evidence.approvers.filter((name) => !authors.some((author) => author.name === name));
  const shortfall = (what: string, min: number, approvers?: string[]): Missing[] => {
    const given = new Set(others.filter((name) => !approvers || isListed(approvers, name, evidence)));
    const short = min - given.size;
    const from = approvers ? ` from ${approvers.join(', ')}` : '';
    const message = `${short}${short < min ? ' more' : ''} approval${short === 1 ? '' : 's'}${from}, for ${what}`;
    const except = [...new Set([...authors.map(({ name }) => name), ...given])].sort();
    return short > 0 ? [{ kind: 'approval', path, message, except, ...(approvers && { from: approvers }) }] : [];
  };

  const touched = protectedPaths.filter((_, index) => files.protectedBy.includes(index));
  const autonomous =
    agentAutonomy &&
    owner.kind === 'agent' &&
    touched.length === 0 &&
    files.count <= (agentAutonomy.maxFiles ?? Infinity) &&
    files.allAutonomous;
  const missing = touched.flatMap(({ glob, min = 1, approvers }) => shortfall(childOf(path, glob), min, approvers));
  if (!approvals || autonomous) return missing;
  const { minForAgents, min = minForAgents === undefined ? 1 : 0, approvers } = approvals;
  return [...shortfall(path, Math.max(min, byAgent(evidence) ? (minForAgents ?? 0) : 0), approvers), ...missing];
}

function judgeCheck(policy: Policy, check: RequiredCheck, evidence: Evidence): Partial<Ruling> {
  const subject = check.bind === 'head' ? evidence.head : evidence.tree;
  const word = latestWord(check, subject, evidence.attestations);
  if (word?.passed) return {};
  // A failed check stays missing, since that is what tells its issuer how to run it again.
  const missing = [missingPass(policy, check, subject)];
  return { missing, denials: word ? [checkFailed(policy, word, evidence.proposalId)] : [] };
}

/** Each issuer's latest word counts, and of two at the same instant the failure. A failure outweighs any pass. */
export function latestWord(check: RequiredCheck, subject: Oid, attestations: Attested[]): Attested | undefined {
  const { name, issuers, maxAgeSeconds = Infinity } = check;
  const oldestFirst = attestations
    .filter((one) => one.check === name && one.subject === subject && (issuers?.includes(one.issuer) ?? true))
    .filter(({ ageSeconds }) => ageSeconds <= maxAgeSeconds)
    .sort((a, b) => b.ageSeconds - a.ageSeconds || Number(b.passed) - Number(a.passed));
  const latest = [...new Map(oldestFirst.map((one) => [one.issuer, one])).values()];
  return latest.find(({ passed }) => !passed) ?? latest[0];
}

export function missingPass({ path, version }: Policy, rule: RequiredCheck, subject: Oid): Missing {
  const { name, bind = 'candidate' } = rule;
  const message = `a pass of the check ${name} on ${bind === 'head' ? 'commit' : 'tree'} ${subject}, for ${path}`;
  return { kind: 'check', path, message, check: { name, bind, subject, policyVersion: version }, ...revealedBy(rule) };
}
