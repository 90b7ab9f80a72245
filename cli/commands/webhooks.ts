import type { Command } from 'commander';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, table } from '../client/format';

export function addWebhookCommands(program: Command): void {
  const webhook = program.command('webhook').description('see how deliveries stand, and resume them');
  clientCommand(webhook, 'list', "show each receiver's state and last error")
    .addHelpText('after', examples('webhook list'))
    .action(list);
  clientCommand(webhook, 'resume <name>', 'deliver again to a receiver that answered 410, or asked for a pause')
    .addHelpText('after', examples('webhook resume ci'))
    .action(resume);
}

function stateOf(receiver: { stopped: boolean; retryAfterSeconds: number; failures: number }): string {
  if (receiver.stopped) return 'stopped';
  if (receiver.retryAfterSeconds > 0) return `paused for ${Math.ceil(receiver.retryAfterSeconds)} s`;
  return receiver.failures > 0 ? 'failing' : 'ok';
}

async function list(flags: ClientFlags): Promise<void> {
  const { items } = await connect(flags).call('GET /webhooks', {});
  const listing = table(
    items,
    { name: (one) => one.name, state: stateOf, behind: (one) => one.behind, 'last error': (one) => one.lastError },
    'The settings have no webhooks.',
  );
  print(flags, { items }, () => listing);
}

async function resume(name: string, flags: ClientFlags): Promise<void> {
  const receiver = await connect(flags).call('POST /webhooks/:name/resume', { params: { name } });
  print(flags, receiver, () => `Deliveries to ${receiver.name} go on with event ${receiver.position + 1}.`);
}
