import type { Command } from 'commander';
import { refusal } from '../../../core/refusal';
import { oneLine } from '../../../core/text';
import type { Page } from '../../../gateway/api/route';
import type { WorktreeAnswer } from '../../../gateway/api/worktrees/describe';
import type { Api } from '../../client/api';
import { clientCommand, connect, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { tryUserGit } from '../../client/git';
import { RefusedError } from '../../exit';

const ID = /^[0-9a-f]{20}$/;

/** Finds a worktree by its id or its name or, given neither, by the current directory. */
async function findWorktree(api: Api, given: string | undefined): Promise<WorktreeAnswer> {
  if (given && ID.test(given)) return api.get(`/worktrees/${given}`, { status: false });
  const filter = given
    ? { name: given }
    : { directory: (await tryUserGit(['rev-parse', '--show-toplevel'])).stdout.trimEnd() || process.cwd() };
  const [only, ...others] = (await api.get<Page<WorktreeAnswer>>('/worktrees', { ...filter, status: false })).items;
  if (only && others.length === 0) return only;
  const hint = 'Give an id from: trunkline worktree list';
  if (only) throw new RefusedError(refusal('AMBIGUOUS_NAME', `Several worktrees are named ${only.branch}.`, hint));
  const message = given ? `No worktree is named ${oneLine(given)}.` : 'This directory is in no managed worktree.';
  throw new RefusedError(refusal('NOT_FOUND', message, hint));
}

/** Adds a command that acts on one worktree. */
export function commandOnOne<Flags extends ClientFlags>(
  parent: Command,
  [name, description, example]: [string, string, string],
  act: (api: Api, worktree: WorktreeAnswer, flags: Flags) => Promise<void>,
): Command {
  return clientCommand(parent, name, description)
    .argument('[worktree]', 'its id or name (default: the one that holds the current directory)')
    .addHelpText('after', examples(`worktree ${name} ${example}`))
    .action(async (given: string | undefined, flags: Flags) => {
      const api = connect(flags);
      await act(api, await findWorktree(api, given), flags);
    });
}
