import type { Oid } from './oid';
import type { Lease } from './policy/leases';
import type { Missing } from './policy/ruling';
import type { Statement } from './policy/statement';
import type { Candidate, Provenance } from './proposals/rules';
import type { Refusal } from './refusal';
import type { Sighting } from './secrets';
import { overlaps, type RepoPath } from './paths';

/** Declares the fields that a type of event has in its `data`. It has no value at run time. */
const fields = <Data>(): Data | undefined => undefined;

type OfProposal = { proposalId: number; head: Oid };
type OfThread = OfProposal & { threadId: number };
type OfLease = { leaseId: number; mode: Lease['mode']; holder: string; expiresAt: Date };
type OfTag = { name: string; id: Oid; commit: Oid };
type OfBranch = { name: string; oldId: Oid | null; newId: Oid | null; protected: boolean; forced: boolean };
type OfRun = {
  runId: number;
  check: string;
  subject: Oid;
  try: number;
  exitCode: number | null;
  reason: string | null;
  flaky: boolean;
};
type Waiver = { reason: string; waived: string[] };
type Landed = { landedCommit?: Oid; rootCommit?: Oid };

/** Every type of event. The `data` of each also has `path` and `requester`. */
export const EVENTS = {
  'repo.push': fields<Landed & { queueId: number; ref: string; oldCommit: Oid | null; requestedCommit: Oid }>(),
  'mount.refs': fields<{ refs: { ref: string; oldId: Oid | null; newId: Oid | null }[] }>(),
  'directory.moved': fields<{ to: RepoPath; rootCommit: Oid; proposals: number[]; override?: Waiver }>(),
  'branch.created': fields<OfBranch>(),
  'branch.updated': fields<OfBranch>(),
  'branch.deleted': fields<OfBranch>(),
  'tag.created': fields<OfTag>(),
  'tag.deleted': fields<OfTag>(),
  'proposal.published': fields<OfProposal & { draft: boolean }>(),
  'proposal.updated': fields<OfProposal & { draft: boolean; formerHead?: Oid }>(),
  'proposal.requested': fields<OfProposal & { override?: string }>(),
  'proposal.adopted': fields<OfProposal & { owner: string; formerOwner: string }>(),
  'proposal.commented': fields<OfThread & { commentId: number; body: string; file?: RepoPath; line?: number }>(),
  'proposal.resolved': fields<OfThread & { resolved: boolean }>(),
  'proposal.overridden': fields<OfProposal & { reason: string; waived: Missing[] }>(),
  'proposal.reviewed': fields<OfProposal & { decision: string; comment?: string | null; hold: boolean }>(),
  'proposal.lifted': fields<OfProposal & { reviewer: string }>(),
  'proposal.attested': fields<OfProposal & { attestation: Statement }>(),
  'proposal.provenance': fields<OfProposal & { provenance: Provenance }>(),
  'proposal.candidate': fields<OfProposal & { candidate: Candidate }>(),
  'proposal.blocked': fields<OfProposal & { missing: Missing[]; candidates: Candidate[] }>(),
  'proposal.rejected': fields<OfProposal & { refusal: Refusal }>(),
  'proposal.cancelled': fields<OfProposal & { refusal: Refusal }>(),
  'proposal.integrated': fields<OfProposal & Landed & { testedWith?: number }>(),
  'proposal.closed': fields<OfProposal & { reason: string }>(),
  'run.started': fields<OfRun>(),
  'run.requeued': fields<OfRun>(),
  'run.passed': fields<OfRun>(),
  'run.failed': fields<OfRun>(),
  'run.cancelled': fields<OfRun>(),
  'policy.changed': fields<{ version: number }>(),
  'secret.refused': fields<{ sightings: Sighting[] }>(),
  'history.purged': fields<{ rootCommit: Oid; objects: number; refs: number; proposals: number }>(),
  'lease.taken': fields<OfLease>(),
  'lease.renewed': fields<OfLease>(),
  'lease.released': fields<OfLease>(),
};

export type EventType = keyof typeof EVENTS;
export type EventData<Type extends EventType> = NonNullable<(typeof EVENTS)[Type]>;

/** An event's `type` and `data`. Checking the first narrows the second. */
export type EventBody<Types extends EventType = EventType> = {
  [Type in Types]: { type: Type; data: EventData<Type> & { path: RepoPath; requester: string; operationId?: string } };
}[Types];

/** The id is derived from what happened where it can be, so that a receiver can drop a second delivery. */
export type OutboxEvent = EventBody & { id: string };

/** An event as receivers and streams get it. */
export type NumberedEvent = OutboxEvent & { number: number; timestamp: Date };

/** A list that is absent lets everything through. */
export interface EventFilter {
  types?: string[];
  paths?: RepoPath[];
}

const NOUNS = [...new Set(Object.keys(EVENTS).map((type) => type.split('.')[0]))];
export const TYPE_PATTERN = new RegExp(`^(\\*|(${NOUNS.join('|')})\\.(\\*|[a-z][\\w.-]*))$`);
export const TYPE_PATTERN_HELP = `takes a type such as repo.push, or one of ${NOUNS.join('.*, ')}.*`;

/** An event above a wanted path counts, since a push to /app may change /app/web. */
export function matches({ types, paths }: EventFilter, { type, data: { path } }: NumberedEvent): boolean {
  const isType = (pattern: string): boolean =>
    pattern.endsWith('*') ? type.startsWith(pattern.slice(0, -1)) : type === pattern;
  return (types?.some(isType) ?? true) && (paths?.some((wanted) => overlaps(wanted, path)) ?? true);
}

/** How one activity's stretch of background work ended: nothing is left, or it goes on after a pause. */
export type Shift = { idle: true } | { idle?: undefined; pauseMs: number };
