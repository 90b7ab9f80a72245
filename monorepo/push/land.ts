import { deny } from '../../core/access';
import { EMPTY_TREE, ZERO, type Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { namesOf } from '../../core/paths';
import { rollUpWording, squashWording, unchanged, type Chain } from '../../core/provenance';
import { squashAdvice, staleBase } from '../../core/push';
import type { PushChange } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { subtreeAt } from '../../git/tree-paths';
import { passGates } from '../policy/gates';
import { addLandingCommit, advance, candidateRoot, refuseIfMoved, repairIfStale } from '../queue/advance';
import type { Landing } from '../queue/round';
import { readChain } from './check';
import { noteMerged } from './merged';

const JOIN_HISTORY = 'git pull --rebase origin main && git push origin HEAD:main';

const idsOf = ({ commits }: Chain): Oid[] => commits.map(({ id }) => id);

/** Lands a direct push, or refuses it. */
export async function landPush(landing: Landing<PushChange>): Promise<Done | Refusal> {
  const { row, requester, drafts, ledger } = landing;
  const { path, change } = row;
  const chain = await readChain(drafts, path, change, change.count);
  if (isRefusal(chain)) return chain;
  const refused =
    (await refuseIfMoved(landing)) ??
    deny(requester, 'push', path) ??
    (await repairIfStale(landing)) ??
    (await judgeBase(landing, chain.tip.tree));
  if (refused) return refused;
  if (change.count === 0) return { state: 'done', landedCommit: change.newId, rootCommit: ledger.root.commit };

  const rootTree = await candidateRoot(landing, chain.tip.tree);
  if (isRefusal(rootTree)) return rootTree;
  const gated = await passGates(landing, { rootTree, head: change.newId, commits: idsOf(chain), fence: change.fence });
  if (gated.refusal) return gated.refusal;
  const done = await advanceByChain(landing, chain, rootTree);
  return { ...done, notes: [...(change.warnings ?? []), ...gated.warnings, ...(done.notes ?? [])] };
}

/** One commit becomes the tip, byte for byte (I2). Several become one squash that lists them all (I4). */
export async function advanceByChain(landing: Landing, chain: Chain, rootTree: Oid): Promise<Done> {
  const { path, oldId, commits, tip } = chain;
  const common = { rootTree, requested: tip.id };
  if (commits.length === 1) {
    return advance(landing, { ...common, tip: { commit: tip.id, tree: tip.tree }, rollUp: () => unchanged(tip) });
  }
  const squash = await addLandingCommit(landing, squashWording(chain), tip.tree, oldId === ZERO ? [] : [oldId]);
  await noteMerged(landing, idsOf(chain), squash);
  const done = await advance(landing, {
    ...common,
    tip: { commit: squash, tree: tip.tree },
    rollUp: (view) => rollUpWording(chain, view, squash),
  });
  return { ...done, notes: squashAdvice(path, oldId, commits.length, squash) };
}

async function judgeBase(landing: Landing<PushChange>, tree: Oid): Promise<Refusal | undefined> {
  const { path, change } = landing.row;
  const view = landing.ledger.view(path);
  if (view?.commit === change.oldId) return undefined;
  if (view && change.oldId !== ZERO) return staleBase(path);
  if (view) return refusal('VIEW_APPEARED', `${path} got a history of its own while your push waited.`, JOIN_HISTORY);
  const refused = await judgeCreation(landing, tree);
  if (refused ?? change.oldId === ZERO) return refused;
  return refusal('UNKNOWN_BASE', `${path} has no view, so it never had the commit that you built on.`, JOIN_HISTORY);
}

/** Whether a directory that has no view may get its first one, holding this tree. */
export async function judgeCreation({ row, ledger, drafts }: Landing, tree: Oid): Promise<Refusal | undefined> {
  const { path } = row;
  const present = await subtreeAt(drafts, ledger.root.tree, namesOf(path));
  const buried = ledger.tombstone(path) !== undefined;
  if (buried && present === EMPTY_TREE) {
    return refusal(
      'TOMBSTONED',
      `${path} was deleted, and a push of its own would cut it off from its history.`,
      'Bring it back by pushing it from a clone of its parent, then pull here.',
      `Or an admin can discard that history: trunkline view drop ${shellWord(path)}`,
    );
  }
  if (!buried && (present === EMPTY_TREE || present === tree)) return undefined;
  return refusal('DIRECTORY_EXISTS', `${path} already holds other work.`, JOIN_HISTORY);
}
