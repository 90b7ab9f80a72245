import type { Oid } from '../../core/oid';
import { covers, type RepoPath } from '../../core/paths';
import type { OutboxEvent } from '../../db/journal';
import { findBlocked, type Blocked } from '../../db/proposals';
import type { Monorepo } from '../monorepo';
import { wakeWorkflows } from '../operations/conclude';

type Event = Pick<OutboxEvent, 'type' | 'data'>;

interface Subject {
  path: RepoPath;
  proposalId?: number;
  head?: Oid;
  requestedCommit?: Oid;
  attestation?: { subject: Oid };
}

/** Signals the blocked integrations that these events may have freed, or given a new candidate. */
export async function wakeBlocked(repo: Monorepo, events: Event[]): Promise<void> {
  const concerned = (await findBlocked(repo.db)).filter((blocked) => events.some((event) => concerns(event, blocked)));
  wakeWorkflows(
    repo,
    concerned.map(({ integrationId }) => integrationId),
  );
}

/** A busy trunk must not wake all that waits for a review, so a landing concerns only those that it can change. */
function concerns({ type, data }: Event, blocked: Blocked): boolean {
  const { path, proposalId, head = '', requestedCommit = '', attestation } = data as Subject;
  const overlaps = (other: RepoPath): boolean => covers(path, other) || covers(other, path);
  switch (type) {
    case 'repo.push':
      return (
        blocked.isMerged ||
        blocked.commits.includes(requestedCommit) ||
        blocked.candidates.some((candidate) => candidate.checks.length > 0 && overlaps(candidate.path))
      );
    case 'policy.changed':
    case 'lease.released':
    case 'lease.renewed':
      return overlaps(blocked.path);
    case 'proposal.reviewed':
      return blocked.commits.includes(head);
    case 'proposal.updated':
    case 'proposal.closed':
      return path === blocked.path && blocked.missing.some(({ kind }) => kind === 'changes');
    case 'proposal.attested':
      return proposalId === blocked.id || blocked.candidates.some(({ tree }) => tree === attestation?.subject);
    case 'proposal.provenance':
      return proposalId === blocked.id;
    case 'token.revoked':
      return true;
    default:
      return false;
  }
}
