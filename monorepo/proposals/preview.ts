import { tokenRevoked } from '../../core/access';
import { conflict, keptClashing, MOST_FULL_MERGES } from '../../core/proposal-rules';
import { isRefusal, type Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import { transaction } from '../../db/pool';
import type { Proposal } from '../../db/proposals';
import type { Row } from '../../db/queue';
import { run, sql } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { Drafts } from '../../git/object';
import type { Monorepo } from '../monorepo';
import { openRound } from '../queue/land';
import { assess, type Assessment } from './assess';
import type { MergeChange } from './change';
import { planChange, resolve } from './resolve';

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
    return requester ? assess({ ...round, row, requester, drafts: new Drafts(merged) }, proposal) : tokenRevoked(owner);
  });
}
