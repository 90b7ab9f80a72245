import { isDeepStrictEqual } from 'node:util';
import type { EventBody } from '../../core/events';
import { overlaps, type RepoPath } from '../../core/paths';
import type { PolicyDocument } from '../../core/policy/document';
import { isRefusal, type Refusal } from '../../core/refusal';
import { findProposalsFor } from '../../db/branches';
import { takeWriteLock } from '../../db/locks';
import { TOPICS } from '../../db/notifier';
import { findPolicy, insertPolicy, type PolicyVersion } from '../../db/policy';
import { transaction } from '../../db/pool';
import {
  findActiveIds,
  findBlocked,
  findInterested,
  findInvolving,
  insertWakeups,
  type Blocked,
} from '../../db/proposals/wakeups';
import type { Tx } from '../../db/sql';
import { pokeTrains } from '../../db/trains/riders';
import { breathe } from '../../runtime/breathe';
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

/** Up to this many are signalled at once. More take their turns, behind new work. */
const MOST_WOKEN_AT_ONCE = 8;
const LOST_SIGNAL_MS = 10_000;

/** Wakes the blocked integrations that these events may have freed, or given a new candidate. */
export async function wakeBlocked(repo: Monorepo, events: EventBody[]): Promise<void> {
  const ids = [...(await findNamed(repo, events)), ...(await findOnMovedBranches(repo, events))];
  const blocked = ids.length > 0 ? await findBlocked(repo.db, ids) : [];
  const crowds: Blocked[][] = [];
  for (const event of blocked.length > 0 ? events : []) {
    await breathe();
    crowds.push(blocked.filter((one) => concerns(event, one)));
  }
  await wakeCrowds(repo, crowds);
}

/** For tokens that were revoked or changed: their proposals may be rejected, and their reviews may count differently. */
export async function wakeInvolving(repo: Monorepo, tokenNames: string[]): Promise<void> {
  await wakeCrowds(repo, [await findBlocked(repo.db, await findInvolving(repo.db, tokenNames))]);
}

/** Has the waker look at these proposals once `afterMs` have passed, and wake those whose block has changed. */
export async function wakeInTurn({ db, notifier }: Monorepo, proposalIds: number[], afterMs = 0): Promise<void> {
  if (proposalIds.length === 0) return;
  await insertWakeups(db, proposalIds, afterMs);
  await notifier.tellAll(db, [TOPICS.wakeups]);
}

/** Each crowd has one cause. A small one, such as that of a review, never waits behind a large one. */
async function wakeCrowds(repo: Monorepo, crowds: Blocked[][]): Promise<void> {
  const few = [...new Set(crowds.filter(({ length }) => length <= MOST_WOKEN_AT_ONCE).flat())];
  const many = [...new Set(crowds.filter(({ length }) => length > MOST_WOKEN_AT_ONCE).flat())];
  wakeWorkflows(
    repo,
    few.map(({ integrationId }) => integrationId),
  );
  await wakeInTurn(
    repo,
    few.map(({ id }) => id),
    LOST_SIGNAL_MS,
  );
  await wakeInTurn(
    repo,
    many.map(({ id }) => id),
  );
}

/** Narrows the proposals down by an index, so that `concerns` is never asked about those that wait for something else. */
function findNamed({ db }: Monorepo, events: EventBody[]): Promise<number[]> {
  if (events.some(({ type }) => type === 'policy.changed' || type === 'directory.moved')) return findActiveIds(db);
  const names = events.flatMap(({ type, data }) => [
    'proposalId' in data && data.proposalId,
    'head' in data && data.head,
    'formerHead' in data && data.formerHead,
    type === 'repo.push' && data.requestedCommit,
    type === 'proposal.attested' && data.attestation.subject,
    type.startsWith('lease.') && 'lease',
  ]);
  const landings = events.flatMap(({ type, data }) => (type === 'repo.push' ? [data] : []));
  return findInterested(db, names.filter(Boolean).map(String), landings);
}

async function findOnMovedBranches({ db }: Monorepo, events: EventBody[]): Promise<number[]> {
  const moved = events.flatMap(({ type, data }) => (type === 'branch.updated' && data.protected ? [data] : []));
  return (await Promise.all(moved.map(({ path, name }) => findProposalsFor(db, path, name)))).flat();
}

/** A busy trunk must not wake all that waits for a review, so a landing concerns only those that it can change. */
function concerns({ type, data }: EventBody, blocked: Blocked): boolean {
  const isNear = (other: RepoPath): boolean => overlaps(data.path, other);
  const isAwaited = 'proposalId' in data && blocked.missing.some(({ proposalId }) => proposalId === data.proposalId);
  switch (type) {
    case 'branch.updated':
      return blocked.path === data.path && blocked.branch === data.name;
    case 'repo.push':
      return (
        blocked.isMerged ||
        blocked.commits.includes(data.requestedCommit) ||
        blocked.candidates.some(
          ({ path, checks, footprint = [path], isPredicted }) =>
            checks.length > 0 && !isPredicted && footprint.some(isNear),
        )
      );
    case 'directory.moved':
      // Any proposal may have a candidate, a lease or a check's input there.
      return true;
    case 'policy.changed':
      return isNear(blocked.path) || blocked.missing.some(({ path }) => path === data.path);
    case 'lease.released':
    case 'lease.renewed':
      // On a protected branch, a lease that has moved far away may still guard its old place.
      return isNear(blocked.path) || Boolean(blocked.branch);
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
