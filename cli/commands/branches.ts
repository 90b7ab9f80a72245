import type { Command } from 'commander';
import { oneLine } from '../../core/text';
import { clientCommand, connect, print, type Api, type ClientFlags } from '../client/command';
import { briefTime, examples, table } from '../client/format';

interface BranchFlags extends ClientFlags {
  path?: string;
}

export function addBranchCommands(program: Command): void {
  const branch = program.command('branch').description("list and delete a directory's branches; git push makes them");
  const subcommand = (usage: string, description: string, example: string): Command =>
    clientCommand(branch, usage, description)
      .option('--path <path>', "the directory (default: this clone's, or /)")
      .addHelpText('after', examples(`branch ${example}`));

  subcommand('list', "list the directory's branches other than main", 'list --path /services/api').action(list);
  subcommand('delete <name>', 'delete a branch of your own, or as an admin any', 'delete retry-logic').action(remove);
}

function pathOf(api: Api, flags: BranchFlags): string {
  return flags.path ?? api.location.clonePath ?? '/';
}

async function list(flags: BranchFlags): Promise<void> {
  const api = connect(flags);
  const path = pathOf(api, flags);
  const items = await api.all('GET /branches', { query: { path } });
  const listing = table(
    items,
    {
      name: (one) => one.name,
      kind: (one) => (one.protected ? 'protected' : 'ordinary'),
      owner: (one) => one.owner,
      updated: (one) => briefTime(one.updatedAt),
      commit: (one) => one.commit,
    },
    `${oneLine(path)} has no branch but main.`,
  );
  print(flags, { items }, () => listing);
}

async function remove(name: string, flags: BranchFlags): Promise<void> {
  const api = connect(flags);
  const gone = await api.call('DELETE /branches/:name', { params: { name }, query: { path: pathOf(api, flags) } });
  print(flags, gone, () => `Deleted the branch ${gone.name} of ${gone.path}, which was at ${gone.commit}.`);
}
