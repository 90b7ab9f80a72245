import { isDeepStrictEqual } from 'node:util';
import type { EventBody } from '../../core/events';
import { covers, type RepoPath } from '../../core/paths';
import type { PolicyDocument } from '../../core/policy/document';
import { isRefusal, type Refusal } from '../../core/refusal';
import { takeWriteLock } from '../../db/locks';
import { findPolicy, insertPolicy, type PolicyVersion } from '../../db/policy';
import { transaction } from '../../db/pool';
import { findBlocked, type Blocked } from '../../db/proposals/proposals';
import type { Tx } from '../../db/sql';
import { pokeTrains } from '../../db/trains/riders';
import type { Monorepo } from '../monorepo';
import { wakeWorkflows } from '../operations/conclude';
import { asEvent, writeNews, type News } from '../operations/news';

/** Changes something that policy reads. The write lock puts it wholly before or after any landing. */
export async function changeFact<T>(
  repo: Monorepo,
  work: (tx: Tx) => Promise<{ result: T; news?: News } | Refusal>,
): Promise<T | Refusal> {
  const changed = await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    const outcome = await work(tx);
    if (!isRefusal(outcome) && outcome.news) await writeNews(tx, outcome.news);
    return outcome;
  });
  if (isRefusal(changed)) return changed;
  // This only saves time: the outbox does the same, and survives a crash.
  if (changed.news) wakeBlocked(repo, [asEvent(changed.news)]).catch(() => undefined);
  return changed.result;
}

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
    const [policy] = await Promise.all([insertPolicy(tx, path, document, actor), pokeTrains(tx)]);
    return { result: policy, news: { type: 'policy.changed', actor, path, data: { version: policy.version } } };
  });
}

/** A revocation has no public event, but can reject a proposal or void a review. */
type Event = EventBody | { type: 'token.revoked'; data?: undefined };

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
  if (type === 'token.revoked') return true;
  const overlaps = (other: RepoPath): boolean => covers(data.path, other) || covers(other, data.path);
  const isAwaited = 'proposalId' in data && blocked.missing.some(({ proposalId }) => proposalId === data.proposalId);
  switch (type) {
    case 'repo.push':
      return (
        blocked.isMerged ||
        blocked.commits.includes(data.requestedCommit) ||
        blocked.candidates.some(
          ({ path, checks, footprint = [path], isPredicted }) =>
            checks.length > 0 && !isPredicted && footprint.some(overlaps),
        )
      );
    case 'policy.changed':
      return overlaps(blocked.path) || blocked.missing.some(({ path }) => path === data.path);
    case 'lease.released':
    case 'lease.renewed':
      return overlaps(blocked.path);
    case 'proposal.reviewed':
    case 'proposal.lifted':
      return isAwaited || blocked.commits.includes(data.head);
    case 'proposal.updated':
      return isAwaited || data.proposalId === blocked.id || blocked.commits.includes(data.formerHead ?? '');
    case 'proposal.closed':
    case 'proposal.integrated':
      return isAwaited;
    case 'proposal.attested':
      // The planner takes up what is attested of a predicted tree.
      if (blocked.candidates.some(({ tree, isPredicted }) => isPredicted && tree === data.attestation.subject))
        return false;
      return data.proposalId === blocked.id || blocked.candidates.some(({ tree }) => tree === data.attestation.subject);
    case 'proposal.provenance':
      return data.proposalId === blocked.id;
    default:
      return false;
  }
}
