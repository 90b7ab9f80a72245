import type { Command } from 'commander';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';

export function addOpenCommand(program: Command): void {
  clientCommand(program, 'open', 'print a link that signs your browser in to the web pages, once')
    .addHelpText('after', '\nExample:\n  xdg-open "$(trunkline open)"')
    .action(async (flags: ClientFlags) => {
      print(flags, await connect(flags).call('POST /session/links'), ({ url }) => url);
    });
}
