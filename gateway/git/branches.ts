import { noProtectedBranch } from '../../core/branches';
import { ZERO } from '../../core/oid';
import { parseProposalRef } from '../../core/proposals/rules';
import { parsePushOptions, unknownRef, type RefCommand } from '../../core/push';
import { isRefusal, type Refusal } from '../../core/refusal';
import { fromBytes } from '../../core/text';
import { findProtected } from '../../db/branches';
import { judgeRefsPushed, recordBranchPush } from '../../monorepo/branches/record';
import type { Standing } from '../../monorepo/branches/rules';
import { findBranchRules } from '../../monorepo/policy/branches';
import { answerWith, storePack, type IncomingPush } from './incoming';
import { pushProposal } from './propose';

export const PROPOSALS = 'refs/for/';
/** No ref has more parts, so no branch has. */
const DEEPEST_NAME = 16;

/** A push of branches and tags, to a directory that takes them. */
export async function pushBranches(push: IncomingPush, standing: Standing): Promise<Refusal | undefined> {
  const { repo, commands } = push;
  const refused = await judgeRefsPushed(repo, repo.db, standing, push);
  if (refused) return refused;
  const [command] = commands as [RefCommand];
  const branch = standing.existing.get(command.ref);
  if (branch?.isProtected && command.newId !== ZERO && repo.settings.pushPolicy === 'review') {
    return pushProposal(push, command, undefined, branch);
  }
  const options = parsePushOptions(push.options, ['fence']);
  if (isRefusal(options)) return options;
  return answerWith(push, await storePack(push, 'strict', (db) => recordBranchPush(repo, db, push, options.fence)));
}

/** `git push origin HEAD:refs/for/release/1.0`. What follows a protected branch's name is a topic. */
export async function proposeToBranch(push: IncomingPush, command: RefCommand): Promise<Refusal | undefined> {
  const { repo, path } = push;
  const asked = fromBytes(command.ref.slice(PROPOSALS.length));
  const names = asked.split('/', DEEPEST_NAME).map((_, depth, parts) => parts.slice(0, depth + 1).join('/'));
  const [branch] = await findProtected(repo.db, path, names);
  if (!branch) {
    return (await findBranchRules(repo.db, path)).areOn
      ? noProtectedBranch(path, asked)
      : unknownRef(path, command.ref);
  }
  const proposed = parseProposalRef(command.ref, branch.name);
  return isRefusal(proposed) ? proposed : pushProposal(push, command, proposed?.topic, branch);
}
