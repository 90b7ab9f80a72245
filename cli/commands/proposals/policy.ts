import type { Command } from 'commander';
import type { PolicyVersionDocument } from '../../../gateway/api/proposals/policies';
import { readYaml } from '../../../runtime/settings/document';
import { UserError } from '../../../core/user-error';
import { clientCommand, connect, print, type ClientFlags } from '../../client/command';
import { briefTime, examples } from '../../client/format';
import { proposalId } from './describe';
import { showPreview } from './proposal';

export function addPolicyCommand(program: Command): void {
  const policy = program
    .command('policy')
    .description('set and read the rules for what may land in a directory')
    .addHelpText('after', examples('policy set /services policy.json', 'policy explain 12'));

  clientCommand(policy, 'set <path> <file>', "set a directory's policy from a JSON or YAML file")
    .addHelpText('after', examples('policy set /services policy.json'))
    .action((path: string, file: string, flags: ClientFlags) => {
      const document = readYaml(file);
      // A file that was truncated, or never saved, must not open the gate.
      if (Object.keys(document).length > 0) return put(path, document, flags);
      throw new UserError(`${file} holds no rule. To lift a policy: trunkline policy remove PATH`);
    });
  clientCommand(policy, 'remove <path>', "lift a directory's policy; its history stays")
    .addHelpText('after', examples('policy remove /services'))
    .action((path: string, flags: ClientFlags) => put(path, {}, flags));
  clientCommand(policy, 'show [path]', 'show the policies in force at, above and below a directory')
    .addHelpText('after', examples('policy show /services/api'))
    .action((path: string | undefined, flags: ClientFlags) => show('/policies', path, flags));
  clientCommand(policy, 'history <path>', "show every version of a directory's policy, newest first")
    .addHelpText('after', examples('policy history /services'))
    .action((path: string, flags: ClientFlags) => show('/policies/history', path, flags));
  clientCommand(policy, 'explain', 'explain why a proposal is blocked or refused, and what would free it')
    .addArgument(proposalId())
    .addHelpText('after', examples('policy explain 12'))
    .action(showPreview);
}

async function put(path: string, body: object, flags: ClientFlags): Promise<void> {
  const saved = await connect(flags).json<PolicyVersionDocument>('PUT', '/policies', { query: { path }, body });
  print(flags, saved, () => `The policy of ${saved.path} is at version ${saved.version}.`);
}

async function show(route: string, path: string | undefined, flags: ClientFlags): Promise<void> {
  const items = await connect(flags).all<PolicyVersionDocument>(route, { path });
  const describe = ({ path, version, author, createdAt, document }: PolicyVersionDocument): string =>
    `${path}, version ${version}, set by ${author} at ${briefTime(createdAt)}\n${JSON.stringify(document, null, 2)}`;
  print(flags, { items }, () => items.map(describe).join('\n\n') || 'No policy: write access is enough.');
}
