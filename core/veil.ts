// What is recorded about a directory can quote what lies outside it. These take that out for a limited token.
import type { EventType, NumberedEvent } from './events';
import { ZERO } from './oid';
import type { OperationKind } from './operations';
import { ROOT } from './paths';
import type { Policy } from './policy/document';
import type { Missing } from './policy/ruling';
import { PROPOSAL_REF, type Candidate } from './proposals/rules';
import { refusal, type Refusal } from './refusal';
import type { RefusalCode } from './refusal-codes';
import { isLimited, reads, readsAll, type Reader } from './scopes';
import { inputsOf } from './trains/checks';

const UNREAD = 'that this token may not read';
const ASK = 'Someone whose token reads more can see why.';

/** The refusals that can quote other directories. One that does not say which it quotes is taken to quote them all. */
const VEILED: Partial<Record<RefusalCode, [message: string, hint: string]>> = {
  CHECK_FAILED: [`A check ${UNREAD} failed.`, `Mend the change, and push again. ${ASK}`],
  CHECK_CANCELLED: [`A check ${UNREAD} was given up.`, ASK],
  DIRECTORY_MOVED: [`This directory has moved to a place ${UNREAD}.`, 'Ask an admin.'],
  OUT_OF_SCOPE: [`A token's paths do not allow this, and the reason names a directory ${UNREAD}.`, ASK],
  POLICY_BLOCKED: [
    `This change needs a review or a check, under a policy ${UNREAD}.`,
    `Propose it, and it lands when it may: git push origin HEAD:${PROPOSAL_REF}`,
  ],
};

export function veilRefusal(reader: Reader, reason: Refusal): Refusal {
  if (readsAll(reader, reason.reveals ?? [ROOT])) return reason;
  const { code, message } = reason;
  // Its message names only pushed files, and its hint quotes patterns from above.
  if (code === 'LFS_REQUIRED') return refusal(code, message, 'Track them, amend, and push again: git lfs track FILE');
  const words = VEILED[code];
  return words ? refusal(code, ...words) : reason;
}

const LACKS: Partial<Record<Missing['kind'], string>> = {
  approval: 'an approval',
  changes: 'the changes that a reviewer asked for',
  check: 'a pass of a check',
  provenance: "the agent's provenance record",
  integrator: 'a go-ahead',
  lease: 'the end of an exclusive lease',
};

/** It keeps the kind, and who can supply it. */
export function veilMissing(reader: Reader, proposalId: number, item: Missing): Missing {
  const { kind, path, reveals = [], from, except } = item;
  if (readsAll(reader, [path, ...reveals])) return item;
  const who = from ? ` from ${from.join(', ')}` : '';
  const message = `${LACKS[kind] ?? 'something'}${who}, for a directory ${UNREAD}`;
  const isSuppliedHere = ['approval', 'provenance', 'integrator'].includes(kind);
  const hint = isSuppliedHere ? undefined : `trunkline proposal wait ${proposalId}`;
  return { kind, path: reads(reader, path) ? path : ROOT, message, from, except, hint };
}

export function readsCandidate(
  reader: Reader,
  { path, footprint = [] }: Pick<Candidate, 'path' | 'footprint'>,
): boolean {
  return readsAll(reader, [path, ...footprint]);
}

/** A warning loses the reason of a lease above, and the patterns and names that it quotes from there. */
export function veilNote(reader: Reader, note: string): string {
  if (!isLimited(reader)) return note;
  const [, holds, rest = ''] = /^(warning: \S+ holds a lease on )(.*)$/s.exec(note) ?? [];
  if (holds) return reads(reader, rest.split(': ')[0] ?? '') ? note : `${holds}a directory above`;
  return /^warning: (a \.git(attributes|ignore) |these new names )/.test(note) ? note.replace(/ \(.*/s, '') : note;
}

interface Judged {
  id: number;
  missing: Missing[];
  candidates: Candidate[];
  refusal: Refusal | null;
  override: { waived?: string[] } | null;
}

/** For a proposal whose directory the token reads. */
export function veilProposal<Proposal extends Judged>(reader: Reader, proposal: Proposal): Proposal {
  if (!isLimited(reader)) return proposal;
  const { id, missing, candidates, refusal: reason, override } = proposal;
  return {
    ...proposal,
    missing: missing.map((item) => veilMissing(reader, id, item)),
    candidates: candidates.filter((candidate) => readsCandidate(reader, candidate)),
    refusal: reason && veilRefusal(reader, reason),
    override: override && { ...override, waived: override.waived && [] },
  };
}

/** Undefined for another directory's. One that the token reads loses the inputs that it does not. */
export function veilPolicy<Shown extends Policy>(reader: Reader, policy: Shown): Shown | undefined {
  if (!isLimited(reader)) return policy;
  const requiredChecks = policy.document.requiredChecks?.map((check) => ({
    ...check,
    inputs: check.inputs && inputsOf(check).filter((input) => reads(reader, input)),
  }));
  return reads(reader, policy.path) ? { ...policy, document: { ...policy.document, requiredChecks } } : undefined;
}

/** The kinds of operation that concern one directory. A limited token is told of no other, a new one included. */
export const SHOWN_KINDS: string[] = [
  'push',
  'import',
  'attach',
  'branch',
  'publication',
  'integration',
  'integrationRequest',
] satisfies OperationKind[];

export function readsOperation(reader: Reader, { kind, path }: { kind: string; path: string }): boolean {
  return !isLimited(reader) || (SHOWN_KINDS.includes(kind) && reads(reader, path));
}

/** The events that a limited token gets. A type that is not listed is withheld, so a new one tells it nothing. */
const SHOWN_NOUNS = ['repo', 'mount', 'branch', 'tag', 'proposal', 'run', 'policy', 'lease'];
/** The fields of their `data` that hold nothing from outside the event's own directory. Any other is left out. */
const SHOWN_FIELDS = new Set([
  ...['path', 'requester', 'operationId', 'queueId', 'ref', 'refs', 'name', 'id', 'commit', 'version'],
  ...['oldCommit', 'requestedCommit', 'landedCommit', 'proposalId', 'head', 'formerHead', 'draft', 'owner'],
  ...['formerOwner', 'threadId', 'commentId', 'body', 'file', 'line', 'resolved', 'decision', 'comment', 'hold'],
  ...['reviewer', 'provenance', 'runId', 'check', 'try', 'flaky', 'leaseId', 'mode', 'holder', 'expiresAt'],
  ...['oldId', 'newId', 'protected', 'forced'],
]);

const nounOf = (type: EventType): string => type.split('.')[0] ?? '';

/** Undefined if the token may not know of the event at all. */
export function veilEvent(reader: Reader, event: NumberedEvent): NumberedEvent | undefined {
  if (!isLimited(reader)) return event;
  if (!reads(reader, event.data.path) || !SHOWN_NOUNS.includes(nounOf(event.type))) return undefined;
  if (event.type === 'proposal.candidate') return readsCandidate(reader, event.data.candidate) ? event : undefined;
  const shown = Object.fromEntries(Object.entries(event.data).filter(([key]) => SHOWN_FIELDS.has(key)));
  return { ...event, data: { ...shown, ...veiledFields(reader, event) } } as NumberedEvent;
}

function veiledFields(reader: Reader, { type, data }: NumberedEvent): object {
  if (type === 'proposal.rejected' || type === 'proposal.cancelled')
    return { refusal: veilRefusal(reader, data.refusal) };
  if (type === 'proposal.closed' || type === 'proposal.overridden') return { reason: data.reason };
  // Where a moved directory has no view, the root's commit stands in for its own.
  if (type === 'repo.push' && data.landedCommit === data.rootCommit)
    return { landedCommit: ZERO, requestedCommit: ZERO };
  if (type !== 'proposal.blocked') return {};
  return {
    missing: data.missing.map((item) => veilMissing(reader, data.proposalId, item)),
    candidates: data.candidates.filter((candidate) => readsCandidate(reader, candidate)),
  };
}
