import { Readable } from 'node:stream';
import { tokenRevoked } from '../../core/access';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import { conflict, keptClashing, MOST_FULL_MERGES } from '../../core/proposals/rules';
import { conflictsAsSuperseded, lastSuperseded } from '../../core/proposals/waits';
import type { MergeChange } from '../../core/queue';
import { isRefusal, type Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import { holdingOffGc } from '../../db/locks';
import { hasMoveBelow } from '../../db/moves/redirects';
import { transaction } from '../../db/pool';
import type { Proposal } from '../../db/proposals/proposals';
import { findNearbyReviews } from '../../db/proposals/reviews';
import { findSuperseded } from '../../db/proposals/revisions';
import type { Row } from '../../db/queue';
import { run, sql, type Db } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { ByteReader } from '../../git/byte-reader';
import { readCommit } from '../../git/commit';
import { receivePack } from '../../git/ingest';
import { attributesAbove, digestOfAttributes, type AttributesFile } from '../../git/merge-attributes';
import { mergeTrees } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import { encodePack } from '../../git/pack';
import { onBranch, rootAbove } from '../branches/protected';
import type { Monorepo } from '../monorepo';
import { studyAhead } from '../policy/study';
import { openRound } from '../queue/round';
import type { Offer } from '../secrets/arrivals';
import { screenFor } from '../secrets/screen';
import { assess, type Assessment } from './assess';
import { mergeWithinLimits } from './compare';
import { traceLineage } from './lineage';
import { subjectOf, weigh } from './weigh';

export type Resolution = { change: MergeChange; drafts: Drafts } | { conflicts: ByteString[] };

/** A row for the proposal as it stands, with its reviews weighed and no full merge. */
export async function planChange(repo: Monorepo, proposal: Proposal, asked: Date): Promise<MergeChange | Refusal> {
  const [change, reviews] = await Promise.all([
    planFirstChange(repo, proposal, asked),
    findNearbyReviews(repo.db, [proposal.id]),
  ]);
  if (isRefusal(change) || reviews.length === 0) return change;
  return { ...change, weighed: await weigh(repo, subjectOf(proposal, change.lineage), reviews) };
}

/** Most proposals have no review to weigh, so the first row does not look. Its round sends back one that has. */
export async function planFirstChange(repo: Monorepo, proposal: Proposal, asked: Date): Promise<MergeChange | Refusal> {
  const { id: proposalId, path, head, owner, fence, branch } = proposal;
  const lineage = await traceLineage(repo, path, head, branch);
  if (isRefusal(lineage)) return lineage;
  const seconds = Math.floor(asked.getTime() / 1000);
  return {
    type: 'merge',
    proposalId,
    head,
    owner,
    branch: branch ?? undefined,
    fence: fence ?? undefined,
    seconds,
    lineage,
  };
}

/**
 * Does what is too slow for the write lock: git's full merge onto the tree `onto`, and the study of a large change.
 * `attributes` are those above `path`, if they are not main's.
 */
export async function resolve(
  repo: Monorepo,
  path: RepoPath,
  change: MergeChange,
  onto: Oid | undefined,
  signal?: AbortSignal,
  attributes?: AttributesFile[],
): Promise<Resolution | Refusal> {
  const resolution = await mergeIfClashing(repo, path, change, onto, signal, attributes);
  if (!('change' in resolution)) return resolution;
  const { drafts } = resolution;
  const { resolved, head, lineage } = resolution.change;
  const before = resolved?.onto ?? (lineage.base && onto ? (await readCommit(drafts, lineage.base)).tree : EMPTY_TREE);
  const after = resolved?.tree ?? (await readCommit(drafts, head)).tree;
  const { commits } = lineage;
  if (commits.length > 0) await studyAhead(repo.db, drafts, { path, before, after, commits }, signal);
  return resolution;
}

/**
 * Adds git's full merge to a change, if it clashes with the tree `onto`. What the merge makes stays in drafts.
 * `attributes` are those above `path`, if they are not main's.
 */
async function mergeIfClashing(
  { db, store }: Monorepo,
  path: RepoPath,
  change: MergeChange,
  onto: Oid | undefined,
  signal?: AbortSignal,
  attributes?: AttributesFile[],
): Promise<Resolution | Refusal> {
  const drafts = new Drafts(store);
  const { base, commits } = change.lineage;
  if (!base || !onto || commits.length === 0) return { change, drafts };
  const [before, theirs] = [(await readCommit(store, base)).tree, (await readCommit(store, change.head)).tree];
  const sides = { base: before, ours: onto, theirs };
  if (await mergeTrees(new Drafts(store), sides)) return { change, drafts };

  const names = namesOf(path);
  const above = attributes ?? (await attributesAbove(store, await rootAbove(db, store, path, change.branch), names));
  const followsDirectories = await hasMoveBelow(db, path);
  const merged = await mergeWithinLimits(store, drafts, path, sides, signal, { names, above, followsDirectories });
  if (isRefusal(merged)) return merged;
  const superseded = 'conflicts' in merged && lastSuperseded(commits, await findSuperseded(db, commits));
  if (superseded) return conflictsAsSuperseded({ id: change.proposalId, path, head: change.head }, superseded);
  if ('conflicts' in merged) return merged;
  const resolved = { onto, tree: merged.tree, attributes: digestOfAttributes(above) };
  return { change: { ...change, resolved }, drafts };
}

/**
 * Stores objects made from users' input, under the checks that a push gets. What `record` writes keeps them from GC.
 * Give `offer` for a commit whose content has not come in by a push.
 */
export function storeChecked<T>(
  repo: Monorepo,
  drafts: Drafts,
  record: (db: Db) => Promise<T | Refusal>,
  offer?: Offer,
): Promise<T | Refusal> {
  const pack = drafts.objects.size > 0 ? [encodePack([...drafts.objects.values()])] : [];
  return receivePack(repo.store, new ByteReader(Readable.from(pack)), 'strict', (unpack) =>
    holdingOffGc(repo.uploadDb, async (db) => (await unpack(offer && screenFor(repo, db, offer))) ?? record(db)),
  );
}

export type Preview =
  Exclude<Assessment, { state: 'clash' }> | { state: 'refused'; refusal: Refusal; conflicts?: ByteString[] };

/** What a round would make of the proposal now, by the round's own code. It takes no lock and changes nothing. */
export async function preview(repo: Monorepo, proposal: Proposal, signal?: AbortSignal): Promise<Preview> {
  const { id, path } = proposal;
  for (let tries = 0; tries < MOST_FULL_MERGES; tries++) {
    const change = await planChange(repo, proposal, new Date());
    const resolution = isRefusal(change) ? change : await resolve(repo, path, change, change.lineage.tree, signal);
    if (isRefusal(resolution)) return { state: 'refused', refusal: resolution };
    if ('conflicts' in resolution)
      return { state: 'refused', refusal: conflict(id, resolution.conflicts), ...resolution };
    const found = await rehearse(repo, proposal, resolution.change, resolution.drafts);
    if (isRefusal(found)) return { state: 'refused', refusal: found };
    if (found.state === 'mergeable' && found.denials[0]) return { state: 'refused', refusal: found.denials[0] };
    if (found.state !== 'clash') return found;
  }
  return { state: 'refused', refusal: keptClashing(id) };
}

function rehearse(
  repo: Monorepo,
  proposal: Proposal,
  change: MergeChange,
  merged: Drafts,
): Promise<Assessment | Refusal> {
  const { path, owner } = proposal;
  // No row is in the queue, and `assess` reads no more of one than this.
  const row = { path, requester: owner, change } as Row<MergeChange>;
  return transaction(repo.db, async (tx) => {
    await run(tx, sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY`);
    const [round, [requester]] = await Promise.all([openRound(repo, tx, [row]), findValidTokens(tx, [owner])]);
    if (!requester) return tokenRevoked(owner);
    const landing = await onBranch({ ...round, row, requester, drafts: new Drafts(merged) }, change.branch);
    return isRefusal(landing) ? landing : assess(landing, proposal);
  });
}
