import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Span } from '../../core/proposals/reviews';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import type { Proposal } from '../../db/proposals/proposals';
import { findRevision } from '../../db/proposals/revisions';
import { readCommit } from '../../git/commit';
import { mergeTrees } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import type { Monorepo } from '../monorepo';
import { mergeWithinLimits, sidesOfReplay } from './compare';
import { storeChecked } from './preview';
import { presentSubject } from './weigh';

/** A shorter run of digits is a revision's number, and a longer one the start of a commit's id. */
const REVISION_NUMBER = /^\d{1,6}$/;

/**
 * What a proposal's patch starts from, and the base of its change. With `since`, the start is that revision made again
 * on the present base, so that the patch has nothing that a rebase brought in. Undefined if GC has taken the commits.
 */
export async function diffStart(
  repo: Monorepo,
  proposal: Proposal,
  since: string | undefined,
  signal?: AbortSignal,
): Promise<{ start: Oid; base: Oid | null } | Refusal | undefined> {
  const { id, head } = proposal;
  const wanted = since && REVISION_NUMBER.test(since) ? { number: Number(since) } : { prefix: since };
  const earlier = since === undefined ? undefined : await findRevision(repo.db, id, wanted);
  if (since !== undefined && !earlier) {
    return refusal(
      'NOT_FOUND',
      `Proposal ${id} has no revision ${since}.`,
      `To list them: trunkline proposal revisions ${id}`,
    );
  }
  if ((await repo.store.info([head, earlier?.head ?? head])).includes(undefined)) return undefined;
  const { base } = await presentSubject(repo, proposal);
  if (earlier?.head === head) return { start: (await readCommit(repo.store, head)).tree, base };
  const start = earlier ? await replay(repo, proposal, earlier, base, signal) : (base ?? EMPTY_TREE);
  return isRefusal(start) ? start : { start, base };
}

/** Gives a stored tree, which has git's markers wherever the earlier change conflicts with the base. */
async function replay(
  repo: Monorepo,
  { path }: Proposal,
  earlier: Span,
  onto: Oid | null,
  signal?: AbortSignal,
): Promise<Oid | Refusal> {
  const drafts = new Drafts(repo.store);
  const sides = await sidesOfReplay(drafts, earlier, onto);
  const clean = await mergeTrees(drafts, sides);
  const merged = clean ? { tree: clean } : await mergeWithinLimits(repo.store, drafts, path, sides, signal);
  if (isRefusal(merged)) return merged;
  const tree = 'tree' in merged ? merged.tree : merged.marked;
  // Nothing names these objects, so GC takes them once its grace has passed.
  return drafts.objects.size === 0 ? tree : storeChecked(repo, drafts, () => Promise.resolve(tree));
}
