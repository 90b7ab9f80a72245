import type { Command } from 'commander';
import { oneLine } from '../../core/text';
import { clientCommand, connectFor, print, wholeNumber, type ClientFlags } from '../client/command';
import { examples } from '../client/format';

interface MoveFlags extends ClientFlags {
  yes?: true;
  override?: string;
  fence?: number;
}

export function addMoveCommand(program: Command): void {
  clientCommand(program, 'move <from> <to>', 'move a directory, with its history, policies, tokens and proposals')
    .option('--yes', 'go on even if a token could then read or write what it could not')
    .option('--override <reason>', 'land without the approvals and checks that policies above it ask for')
    .option('--fence <token>', 'the fencing token of your exclusive lease', wholeNumber)
    .addHelpText('after', examples('move /services/auth /services/identity'))
    .action(async (from: string, to: string, flags: MoveFlags) => {
      const { yes, override, fence } = flags;
      const api = connectFor(
        [from, to].find((path) => !path.startsWith('/')),
        flags,
      );
      const moved = await api.call('POST /moves', { body: { from, to, yes, override, fence } });
      const done = `Moved ${moved.from} to ${moved.to}. Old clones are redirected.`;
      print(flags, moved, () => [done, ...moved.notes].map(oneLine).join('\n'));
    });
}
