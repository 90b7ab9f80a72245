import type { Command } from 'commander';
import { isOid } from '../../core/oid';
import { oneLine } from '../../core/text';
import { UserError } from '../../core/user-error';
import { clientCommand, connect, print, type Api, type ClientFlags } from '../client/command';
import { examples, table } from '../client/format';
import { tryUserGit } from '../client/git';

interface TagFlags extends ClientFlags {
  path?: string;
  message?: string;
}

export function addTagCommands(program: Command): void {
  const tag = program.command('tag').description("create, list and delete a directory's tags");
  const subcommand = (usage: string, description: string, example: string): Command =>
    clientCommand(tag, usage, description)
      .option('--path <path>', "the directory (default: this clone's, or /)")
      .addHelpText('after', examples(`tag ${example}`));

  subcommand(
    'create <name> [commit]',
    "tag a landed commit, or the directory's tip",
    'create v1.2.0 -m "Spring release"',
  )
    .option('-m, --message <text>', 'make an annotated tag')
    .action(create);
  subcommand('list', "list the directory's tags", 'list --path /services/api').action(list);
  subcommand('delete <name>', 'delete a tag from the server; clones keep theirs', 'delete v1.2.0').action(remove);
}

function pathOf(api: Api, flags: TagFlags): string {
  return flags.path ?? api.location.clonePath ?? '/';
}

/** The server takes only a full id, so anything else is read in the current clone. */
async function fullId(revision: string): Promise<string> {
  if (isOid(revision)) return revision;
  const { ok, stdout } = await tryUserGit(['rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`], {});
  if (ok) return stdout.trim();
  throw new UserError(`${oneLine(revision)} names no commit here. Give a full id, or run this in a clone that has it.`);
}

async function create(name: string, revision: string | undefined, flags: TagFlags): Promise<void> {
  const api = connect(flags);
  const commit = revision === undefined ? undefined : await fullId(revision);
  const tag = await api.call('POST /tags', {
    body: { path: pathOf(api, flags), name, commit, message: flags.message },
  });
  print(flags, tag, () => `Tagged ${tag.commit} of ${tag.path} as ${tag.name}. Clones get it with: git fetch --tags`);
}

async function list(flags: TagFlags): Promise<void> {
  const api = connect(flags);
  const path = pathOf(api, flags);
  const items = await api.all('GET /tags', { query: { path } });
  const listing = table(
    items,
    { name: (tag) => tag.name, commit: (tag) => tag.commit, message: (tag) => tag.message?.split('\n', 1)[0] },
    `${oneLine(path)} has no tags.`,
  );
  print(flags, { items }, () => listing);
}

async function remove(name: string, flags: TagFlags): Promise<void> {
  const api = connect(flags);
  const tag = await api.call('DELETE /tags/:name', { params: { name }, query: { path: pathOf(api, flags) } });
  print(flags, tag, () => `Deleted the tag ${tag.name} of ${tag.path}, which was at ${tag.commit}.`);
}
