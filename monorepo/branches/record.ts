import { MAIN, type RefCommand } from '../../core/push';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import type { Db } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { peelCommands } from '../mounts/check';
import type { RefsPushed } from '../mounts/record';
import { mountPushStands, type MountRequest } from '../mounts/refs';
import { recordOperation, type Recorded } from '../operations/record';
import { pushIdentity } from '../operations/requests';
import { isTag, judgePushedTags } from '../tags/pushed';
import { isBranch, judgeBranches, judgeRoom, type Standing } from './rules';

export function isOnlyBranchesAndTags(commands: RefCommand[]): boolean {
  return commands.every((command) => command.ref !== MAIN && (isBranch(command) || isTag(command)));
}

/** All that can be said of a push without its objects. It is asked before the pack is stored, and again as it lands. */
export async function judgeRefsPushed(
  { settings }: Monorepo,
  db: Db,
  standing: Standing,
  push: RefsPushed,
  forced?: string[],
): Promise<Refusal | undefined> {
  const { path, commands } = push;
  const refused = judgeBranches(standing, push, forced);
  if (refused) return refused;
  const moved = [...standing.existing.values()].find(({ isProtected }) => isProtected);
  if (moved && commands.length > 1) {
    const advice = `git push --no-follow-tags origin ${shellWord(moved.name)}`;
    return refusal('MULTIPLE_REFS', `A push that moves the protected branch ${moved.name} moves no other ref.`, advice);
  }
  return (
    (await judgePushedTags(db, standing.rules, push)) ??
    judgeRoom(db, standing, path, commands, settings.limits.branches)
  );
}

/** `db` holds off GC, and the pack is stored. The operation names no commit, so GC can take a deleted branch's. */
export async function recordBranchPush(
  repo: Monorepo,
  db: Db,
  { path, requester, commands }: RefsPushed,
  fence: number | undefined,
): Promise<Recorded | Refusal> {
  const updates = await peelCommands(repo.store, commands);
  if (isRefusal(updates)) return updates;
  const moves = commands.map(({ ref, oldId, newId }) => `${ref} ${oldId} ${newId}`).sort();
  return recordOperation<MountRequest>(
    db,
    { ...pushIdentity(repo, requester.name, 'branch', path, requester.name, moves), path, request: { updates, fence } },
    { waitSeconds: repo.settings.limits.waitSeconds, stands: (finished) => mountPushStands(db, finished) },
  );
}
