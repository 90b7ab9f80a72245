import { fingerprint } from '../../core/ids';
import {
  aboveEither,
  changesOfReach,
  listed,
  loosenedRules,
  movedPath,
  movedPolicy,
  movedReach,
  needsConsent,
} from '../../core/moves';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { covers, namesOf, type RepoPath } from '../../core/paths';
import type { Policy } from '../../core/policy/document';
import { moveWording } from '../../core/provenance';
import { MAIN } from '../../core/push';
import type { MoveChange } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import * as rows from '../../db/moves/carry';
import { saveRedirect } from '../../db/moves/redirects';
import { insertPolicy } from '../../db/policy';
import { pokeTrains } from '../../db/trains/riders';
import type { Tombstone } from '../../db/views';
import { graft, subtreeAt } from '../../git/tree-paths';
import { failpoint } from '../../runtime/failpoints';
import { asAudit, asEvent, type News } from '../operations/news';
import { policiesNearby } from '../policy/judge';
import { addLandingCommit, refuseIfMoved } from '../queue/advance';
import { tell, type Landing } from '../queue/round';
import { judgeRoom, passPolicies } from './judge';
import { denyMover } from './request';

type Token = Awaited<ReturnType<typeof rows.findRenewableTokens>>[number];

/** Lands a move, in a round of its own: it changes the policies, leases and tokens that other rows would have read. */
export async function landMove(landing: Landing<MoveChange>): Promise<Done | Refusal> {
  const { repo, tx, row, requester, drafts, ledger } = landing;
  const { change: move } = row;
  const { from, to } = move;
  const tree = await subtreeAt(drafts, ledger.root.tree, namesOf(from));
  const refused =
    denyMover(repo, requester, move) ?? (await refuseIfMoved(landing)) ?? (await judgeRoom(landing, tree));
  if (refused) return refused;
  const without = (await graft(drafts, ledger.root.tree, namesOf(from), EMPTY_TREE)) as Oid;
  const rootTree = await graft(drafts, without, namesOf(to), tree);
  if (!rootTree) return refusal('PATH_IS_FILE', `A file lies above ${to}.`, 'Choose another path.');
  const passed = await passPolicies(landing, tree, rootTree);
  if (isRefusal(passed)) return passed;

  const [policies, tokens, tombstones] = await Promise.all([
    landing.fact(policiesNearby),
    rows.findRenewableTokens(tx),
    rows.findTombstonesWithin(tx, move),
  ]);
  const pasts = [to, ...ledger.viewsBelow(to)].filter((path) => ledger.view(path));
  pasts.push(...tombstones.map(({ path }) => path).filter((path) => covers(to, path)));
  const reaches = tokens.map((token) => changesOfReach(move, token, pasts));
  const widened = [
    ...reaches.flatMap(({ gains }) => gains),
    ...policies.filter(({ path }) => !covers(from, path)).flatMap((policy) => loosenedRules(move, policy)),
  ];
  if (widened.length > 0 && !move.yes) return needsConsent(move, widened);

  await moveViews(landing, rootTree, tombstones);
  await failpoint('move.views');
  const [proposals] = await Promise.all([rows.carryProposals(tx, move), saveRedirect(tx, move)]);
  await rows.carryHoldings(tx, move);
  await carryPolicies(landing, policies);
  const outdated = await carryTokens(landing, tokens);
  await pokeTrains(tx);
  await failpoint('move.carried');

  const { waived, warnings } = passed;
  const override = waived.length > 0 ? { reason: move.override ?? '', waived } : undefined;
  const landed = announce(landing, { proposals, widened: listed(widened), override });
  const losses = reaches.flatMap((reach) => reach.losses).map((loss) => `warning: ${loss}`);
  return {
    state: 'done',
    ...landed,
    notes: [...warnings, ...listed(losses), ...listed(outdated)],
    result: { from, to },
  };
}

/** The moved views keep their tips. Every other view whose tree changes gets one commit. */
async function moveViews(landing: Landing<MoveChange>, rootTree: Oid, tombstones: Tombstone[]): Promise<void> {
  const { tx, row, ledger, drafts } = landing;
  const { change: move } = row;
  const cause = { operationId: row.operationId, rowId: row.id };
  const commitAt = (view: RepoPath, tree: Oid, parents: Oid[]): Promise<Oid> =>
    addLandingCommit(landing, moveWording(move, view, row.requester, Math.floor(Date.now() / 1000)), tree, parents);
  const buried = tombstones.map(({ path }) => path).filter((path) => covers(move.from, path));
  const moving = [move.from, ...ledger.viewsBelow(move.from)].filter((path) => ledger.view(path));
  const staying = [move.to, ...ledger.viewsBelow(move.to), ...aboveEither(move)];
  await rows.carryHistories(tx, move, [...moving, ...buried]);

  for (const path of buried) ledger.move({ ...cause, path, reason: 'moved-away' });
  for (const path of moving) {
    const [{ commit, tree }, place] = [ledger.view(path) ?? ledger.root, movedPath(move, path)];
    // A history that the new place had before stays an ancestor (I1).
    const earlier = (ledger.view(place) ?? tombstones.find((one) => one.path === place))?.commit;
    const tip = earlier && earlier !== commit ? await commitAt(place, tree, [commit, earlier]) : commit;
    ledger.move({ ...cause, path, reason: 'moved-away' });
    ledger.move({ ...cause, path: place, to: { commit: tip, tree }, reason: 'moved-in' });
  }
  for (const path of staying) {
    const [view, tree] = [ledger.view(path), await subtreeAt(drafts, rootTree, namesOf(path))];
    if (!view || view.tree === tree) continue;
    ledger.move({ ...cause, path, to: { commit: await commitAt(path, tree, [view.commit]), tree }, reason: 'landed' });
  }
}

async function carryPolicies(landing: Landing<MoveChange>, policies: Policy[]): Promise<void> {
  const { tx, row } = landing;
  const changes = policies.flatMap((policy) => {
    const moved = movedPolicy(row.change, policy);
    return !moved ? [] : moved.path === policy.path ? [moved] : [{ path: policy.path, document: {} }, moved];
  });
  const moving = policies.map(({ path }) => path).filter((path) => covers(row.change.from, path));
  await rows.noteMovedPolicies(tx, row.change, moving);
  for (const { path, document } of changes) {
    const { version } = await insertPolicy(tx, path, document, row.requester);
    tell(landing, {
      type: 'policy.changed',
      actor: row.requester,
      path,
      operationId: row.operationId,
      data: { version },
    });
  }
}

/** Gives a note for each token whose paths in the settings are now out of date. */
async function carryTokens({ tx, row, audit }: Landing<MoveChange>, tokens: Token[]): Promise<string[]> {
  const changed = tokens.flatMap((token) => {
    const reach = movedReach(row.change, token);
    const isAffected = [...token.paths, ...token.readPaths].some((path) => covers(row.change.from, path));
    return isAffected ? [{ ...token, ...reach }] : [];
  });
  await rows.saveMovedTokens(tx, changed);
  for (const { name, paths, readPaths } of changed) {
    audit.push({
      actor: row.requester,
      action: 'token.updated',
      operationId: row.operationId,
      detail: { name, paths, readPaths },
    });
  }
  return changed
    .filter(({ isFromSettings }) => isFromSettings)
    .map(
      ({ name }) => `Token ${name} has followed the move. Write its new paths in the settings when you next edit them.`,
    );
}

interface Carried {
  proposals: number[];
  widened: string[];
  override?: { reason: string; waived: string[] };
}

function announce(
  landing: Landing<MoveChange>,
  { widened, ...carried }: Carried,
): Pick<Done, 'landedCommit' | 'rootCommit'> {
  const { repo, row, ledger, events, audit } = landing;
  const {
    operationId,
    requester,
    change: { from, to },
  } = row;
  const rootCommit = ledger.root.commit;
  const landed = { landedCommit: ledger.view(to)?.commit ?? rootCommit, rootCommit };
  const ids = { oldCommit: null, requestedCommit: landed.landedCommit, ...landed };
  const news: News = {
    type: 'directory.moved',
    actor: requester,
    path: from,
    operationId,
    data: { to, rootCommit, ...carried },
  };
  // Tokens' names are for the audit log alone.
  audit.push({ ...asAudit(news), detail: { ...news.data, widened } });
  events.push(asEvent(news), {
    id: fingerprint(repo.installationId, to, operationId, rootCommit, row.attempt).slice(0, 32),
    type: 'repo.push',
    data: { queueId: row.id, operationId, requester, path: to, ref: MAIN, ...ids },
  });
  return landed;
}
