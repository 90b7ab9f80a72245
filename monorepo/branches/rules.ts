import { denyProposer, type Requester } from '../../core/access';
import {
  denyRewrite,
  nameOfBranch,
  neverRewritten,
  refuseBranchName,
  tooManyBranches,
  type Branch,
  type BranchRules,
} from '../../core/branches';
import { BRANCHES, judgeRefNames } from '../../core/mounts';
import { ZERO } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { unknownRef, type RefCommand } from '../../core/push';
import type { Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import { countBranches, findBranches } from '../../db/branches';
import type { Db } from '../../db/sql';
import { findBranchRules } from '../policy/branches';

export const isBranch = ({ ref }: RefCommand): boolean => ref.startsWith(BRANCHES);

/** A directory's rules, and those of the pushed branches that exist, by their refs. */
export interface Standing {
  rules: BranchRules;
  existing: Map<ByteString, Branch>;
}

export async function readStanding(db: Db, path: RepoPath, commands: RefCommand[]): Promise<Standing> {
  const refs = commands.filter(isBranch).map(({ ref }) => ref);
  const [rules, found] = await Promise.all([findBranchRules(db, path), findBranches(db, path, refs)]);
  return { rules, existing: new Map(found.map((branch) => [branch.ref, branch])) };
}

/** Whether a command makes a protected branch. One that exists stays the kind that it was made. */
export function isCut({ rules, existing }: Standing, { ref, newId }: RefCommand): boolean {
  return newId !== ZERO && !existing.has(ref) && rules.protects(nameOfBranch(ref));
}

/** Who may do what to these branches. `forced` has the refs that would lose commits, once that is known. */
export function judgeBranches(
  standing: Standing,
  { path, requester, commands }: { path: RepoPath; requester: Requester; commands: RefCommand[] },
  forced: ByteString[] = [],
): Refusal | undefined {
  const { rules, existing } = standing;
  if (!rules.areOn) return unknownRef(path, commands[0]?.ref ?? '');
  const judge = (command: RefCommand): Refusal | undefined => {
    const { ref, newId } = command;
    const branch = existing.get(ref);
    if (branch && (newId === ZERO || forced.includes(ref))) {
      return branch.isProtected ? neverRewritten(branch) : denyRewrite(requester, branch);
    }
    if (branch) return undefined;
    return (
      refuseBranchName(ref) ??
      (isCut(standing, command) ? rules.denyCut(requester, path, nameOfBranch(ref)) : undefined)
    );
  };
  return denyProposer(requester, path) ?? judgeRefNames(commands) ?? commands.filter(isBranch).map(judge).find(Boolean);
}

/** Each kind is counted apart, so that parked work cannot stand in the way of a release. */
export async function judgeRoom(
  db: Db,
  standing: Standing,
  path: RepoPath,
  commands: RefCommand[],
  limit: number,
): Promise<Refusal | undefined> {
  const branches = commands.filter(isBranch);
  const made = branches.filter(({ ref, newId }) => newId !== ZERO && !standing.existing.has(ref));
  if (made.length === 0) return undefined;
  const cut = made.filter((command) => isCut(standing, command)).length;
  const gone = branches.filter(({ ref, newId }) => newId === ZERO && standing.existing.has(ref)).length;
  const counts = await countBranches(db, path);
  const isOver = (present: number, added: number): boolean => added > 0 && present + added > limit;
  const isFull = isOver(counts.protected, cut) || isOver(counts.ordinary - gone, made.length - cut);
  return isFull ? tooManyBranches(path, limit) : undefined;
}
