import type { Command } from 'commander';
import type { Item } from '../../../client';
import { RefusedError } from '../../../core/refusal';
import { shellWord } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import { clientCommand, connectFor, print, type ClientFlags } from '../../client/command';
import { briefTime, examples } from '../../client/format';
import { proposalId, showPreview } from '../proposals/proposal';
import { addAttestCommand } from './attest';

export function addPolicyCommands(program: Command): void {
  const policy = program
    .command('policy')
    .description('set and read the rules for what may land in a directory')
    .addHelpText('after', examples('policy set /services policy.json', 'policy explain 12'));

  clientCommand(policy, 'set <path> <file>', "set a directory's policy from a JSON or YAML file")
    .addHelpText('after', examples('policy set /services policy.json'))
    .action(set);
  clientCommand(policy, 'remove <path>', "lift a directory's policy; its history stays")
    .addHelpText('after', examples('policy remove /services'))
    .action(remove);
  clientCommand(policy, 'show [path]', 'show the policies in force at, above and below a directory')
    .addHelpText('after', examples('policy show /services/api'))
    .action((path: string | undefined, flags: ClientFlags) => show('GET /policies', path, flags));
  clientCommand(policy, 'history <path>', "show every version of a directory's policy, newest first")
    .addHelpText('after', examples('policy history /services'))
    .action((path: string, flags: ClientFlags) => show('GET /policies/history', path, flags));
  clientCommand(policy, 'explain', 'explain why a proposal is blocked or refused, and what would free it')
    .addArgument(proposalId())
    .addHelpText('after', examples('policy explain 12'))
    .action(showPreview);
  addAttestCommand(program);
}

async function set(path: string, file: string, flags: ClientFlags): Promise<void> {
  const { readYaml } = await import('../../../runtime/settings/document.js');
  const document = readYaml(file);
  // A file that was truncated, or never saved, must not open the gate.
  if (Object.keys(document).length === 0) {
    throw new UserError(`${file} holds no rule. To lift a policy: trunkline policy remove PATH`);
  }
  const api = connectFor(path, flags);
  const saved = await api.call('PUT /policies', { query: { path }, body: document });
  print(flags, saved, () => `The policy of ${saved.path} is at version ${saved.version}.`);
  for (const warning of saved.warnings) console.error(`warning: ${warning}`);
  await api.call('GET /tree', { query: { path, limit: 1 } }).catch((error: unknown) => {
    if (!(error instanceof RefusedError)) throw error;
    if (error.refusal.code === 'NOT_FOUND')
      console.error(`warning: ${saved.path} holds no files yet. Is it spelled right?`);
  });
}

async function remove(path: string, flags: ClientFlags): Promise<void> {
  const api = connectFor(path, flags);
  const [current] = (await api.call('GET /policies/history', { query: { path, limit: 1 } })).items;
  if (!current)
    throw new UserError(
      `${path} never had a policy of its own. To see those near it: trunkline policy show ${shellWord(path)}`,
    );
  const lifted = await api.call('PUT /policies', { query: { path }, body: {} });
  print(flags, lifted, () => `Lifted the policy of ${lifted.path}.`);
}

async function show(
  route: 'GET /policies' | 'GET /policies/history',
  path: string | undefined,
  flags: ClientFlags,
): Promise<void> {
  const items = await connectFor(path, flags).all(route, { query: { path: path ?? '/' } });
  const describe = ({ path, version, author, createdAt, document }: Item<'GET /policies'>): string =>
    `${path}, version ${version}, set by ${author} at ${briefTime(createdAt)}\n${JSON.stringify(document, null, 2)}`;
  print(flags, { items }, () => items.map(describe).join('\n\n') || 'No policy: write access is enough.');
}
