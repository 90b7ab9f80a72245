import type { Answer, Item, Shape } from '../../core/api';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf } from '../../core/paths';
import type { Span } from '../../core/proposals/reviews';
import { headChanged, proposalEnded } from '../../core/proposals/rules';
import { isAtOrBelow } from '../../core/reads';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import type { Proposal } from '../../db/proposals/proposals';
import { findRevision } from '../../db/proposals/revisions';
import { readCommit } from '../../git/commit';
import { mergeTrees } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import { entryAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { describeCommit } from '../reads/browse';
import { pageOfChanges } from '../reads/changes';
import { mergeWithinLimits, sidesOfReplay, treeOf } from './compare';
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

/** A proposal's change, file by file, with paths from the root. */
export async function readProposalDiff(
  repo: Monorepo,
  proposal: Proposal,
  asked: ByteString[],
  query: Shape<'GET /diff', 'query', 'output'>,
  signal: AbortSignal,
): Promise<Answer<'GET /diff'> | Refusal> {
  const { id, head, stage } = proposal;
  const [, pinned = head, offset = 0] = query.cursor?.split('-') ?? [];
  if (pinned !== head) return headChanged(id, head);
  const found = (await diffStart(repo, proposal, query.since, signal)) ?? proposalEnded(id, stage);
  if (isRefusal(found)) return found;
  const directory = namesOf(proposal.path);
  const names = isAtOrBelow(asked, directory) ? directory : asked;
  const trees = [query.since ? found.start : await treeOf(repo.store, found.base), await treeOf(repo.store, head)];
  const [before, after] = isAtOrBelow(directory, names)
    ? await Promise.all(trees.map((tree) => entryAt(repo.store, tree, names.slice(directory.length))))
    : [];
  const compared = { names, before, after, pin: `${found.base ?? EMPTY_TREE}-${head}` };
  const changes = await pageOfChanges(repo, compared, Number(offset), { ...query, signal });
  return isRefusal(changes) ? changes : { from: found.base, to: head, ...changes };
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

/** `cursor` counts the commits that earlier pages gave. Undefined if GC has taken them. */
export async function pageOfCommits(
  { store }: Monorepo,
  { commits }: Proposal,
  { cursor = 0, limit }: { cursor?: number; limit: number },
): Promise<Answer<'GET /proposals/:id/commits'> | undefined> {
  const ids = commits.slice(cursor, cursor + limit);
  if ((await store.info(ids)).includes(undefined)) return undefined;
  const items: Item<'GET /proposals/:id/commits'>[] = [];
  for (const id of ids) items.push(describeCommit(await readCommit(store, id)));
  return { items, next: cursor + limit < commits.length ? String(cursor + limit) : null };
}
