import { isDeepStrictEqual } from 'node:util';
import { readOnly } from '../../core/mounts';
import { judgingPolicies, movedPath, movedPolicy, targetTaken } from '../../core/moves';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { covers, isBelow, namesOf } from '../../core/paths';
import { leaseHeld } from '../../core/policy/leases';
import type { Missing } from '../../core/policy/ruling';
import { denyOverride } from '../../core/proposals/override';
import type { MoveChange } from '../../core/queue';
import { refusal, type Refusal } from '../../core/refusal';
import { printable, shellWord } from '../../core/text';
import { findMountsAround } from '../../db/mounts';
import { findNameInTheWay } from '../../db/moves/carry';
import { entryAt } from '../../git/tree-paths';
import { NOT_STUDIED } from '../policy/gates';
import { judgeOffer, leasesNearby, policiesNearby, type Judgement } from '../policy/judge';
import type { Landing } from '../queue/round';
import { editsOf } from './request';

/** Refuses a move whose directory is absent, or that would put anything on top of something else. */
export async function judgeRoom(landing: Landing<MoveChange>, tree: Oid): Promise<Refusal | undefined> {
  const { tx, drafts, ledger, row } = landing;
  const { change: move } = row;
  const { from, to } = move;
  if (tree === EMPTY_TREE) {
    return refusal('NOT_FOUND', `There is no directory ${from}.`, 'A file moves with git mv, in a clone.');
  }
  const refused = await judgeMounts(landing);
  if (refused) return refused;
  if (await entryAt(drafts, ledger.root.tree, namesOf(to))) return targetTaken(to, 'files');
  const taken = await findNameInTheWay(tx, move);
  if (taken) return targetTaken(taken.path, taken.name === null ? 'a lock' : `the ref ${printable(taken.name)}`);

  const policies = await landing.fact(policiesNearby);
  for (const policy of policies.filter(({ path }) => covers(from, path))) {
    const moved = movedPolicy(move, policy);
    const there = policies.find(({ path }) => path === moved?.path);
    if (there && !isDeepStrictEqual(there.document, moved?.document)) {
      return targetTaken(there.path, 'another policy', 'Make the two policies the same, or set one of them to {}.');
    }
  }
  const exclusive = (await landing.fact(leasesNearby)).filter(({ mode }) => mode === 'exclusive');
  const arriving = exclusive.filter(({ scope }) => covers(from, scope)).map(({ scope }) => movedPath(move, scope));
  const rival = exclusive.find(({ scope }) => arriving.some((other) => covers(scope, other) || covers(other, scope)));
  return rival && leaseHeld(rival, row.requester);
}

/** A mount moves whole, and stays below `importDir`. */
async function judgeMounts({ tx, repo, row: { change: move } }: Landing<MoveChange>): Promise<Refusal | undefined> {
  const { importDir } = repo.settings;
  const [here, there] = await Promise.all([findMountsAround(tx, move.from), findMountsAround(tx, move.to)]);
  const around = here.find(({ path }) => isBelow(path, move.from)) ?? there[0];
  if (around) return readOnly(around.path);
  const strayed = here.find(({ path }) => !isBelow(importDir, movedPath(move, path)));
  return (
    strayed &&
    refusal(
      'MOVE_REFUSED',
      `${strayed.path} is a mounted repository, and those stay below ${importDir}.`,
      `To make it an ordinary directory first: trunkline mount remove ${shellWord(strayed.path)}`,
    )
  );
}

/** Judges the move by the policies and leases that stay behind, or wait at the new place. Gives what an override waived. */
export async function passPolicies(
  landing: Landing<MoveChange>,
  tree: Oid,
  rootTree: Oid,
): Promise<{ warnings: string[]; waived: string[] } | Refusal> {
  const { requester, ledger, row } = landing;
  const { from, fence, override } = row.change;
  const policies = judgingPolicies(row.change, await landing.fact(policiesNearby));
  const leases = (await landing.fact(leasesNearby)).filter(({ id, scope }) => id === fence || !covers(from, scope));
  const judgements: Judgement[] = [];
  for (const edit of editsOf(row.change, tree)) {
    const offer = { rootTree, edit, head: ledger.root.commit, commits: [], owner: requester, fence };
    const judgement = await judgeOffer(landing, offer, { policies, leases });
    if (!judgement) return NOT_STUDIED;
    if (judgement.denials[0]) return judgement.denials[0];
    judgements.push(judgement);
  }
  const missing = judgements.flatMap((one) => one.missing);
  const waived = [...new Set(missing.map(({ message }) => message))];
  const governed = judgements.flatMap((one) => one.governed);
  const refused =
    missing.length > 0 && (blocked(missing, waived, override) ?? denyOverride(requester, { governed, missing }));
  return refused || { warnings: [...new Set(judgements.flatMap((one) => one.warnings))], waived };
}

function blocked(missing: Missing[], needs: string[], override: string | undefined): Refusal | undefined {
  const message = `This move needs ${needs.join('; ')}.`;
  const lease = missing.find(({ kind }) => kind === 'lease');
  if (lease) return refusal('LEASE_HELD', message, `Wait for it to end: trunkline lease list ${shellWord(lease.path)}`);
  if (missing.some(({ kind }) => kind === 'fence')) return refusal('FENCE_REQUIRED', message, 'Add --fence TOKEN.');
  if (override !== undefined) return undefined;
  const hint = 'A move cannot wait for reviews or checks. An admin of those policies can add: --override REASON';
  return refusal('POLICY_BLOCKED', message, hint);
}
