import type { Command } from 'commander';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, table } from '../client/format';

export function addMirrorCommands(program: Command): void {
  const mirror = program.command('mirror').description('see how the copies on other Git hosts stand');
  clientCommand(mirror, 'list', "show each mirror's lag and last error")
    .addHelpText('after', examples('mirror list'))
    .action(list);
}

async function list(flags: ClientFlags): Promise<void> {
  const { items } = await connect(flags).call('GET /mirrors', {});
  const listing = table(
    items,
    {
      name: (one) => one.name,
      path: (one) => one.path,
      state: (one) => (one.failures > 0 ? 'failing' : 'ok'),
      lag: (one) => `${Math.ceil(one.lagSeconds)} s`,
      'last error': (one) => one.lastError,
    },
    'The settings have no mirrors.',
  );
  print(flags, { items }, () => listing);
}
