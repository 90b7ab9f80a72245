import { Command } from 'commander';
import { VERSION } from '../runtime/files';
import { addImportCommand } from './commands/import';
import { addMountCommand } from './commands/mount';
import { addOperatorCommands } from './commands/operator';
import { addStorageCommands } from './commands/storage';
import { addViewCommand } from './commands/view';
import { addWorktreeCommands } from './commands/worktrees';
import { addProposalCommands } from './commands/proposals';
import { addServerCommands } from './commands/server';
import { addTagCommand } from './commands/tag';

export function createProgram(): Command {
  const program = new Command('trunkline')
    .description('A Git server for a monorepo that many coding agents write to at once.')
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError('Add --help for usage.')
    .addHelpText('after', '\nExit codes: 0 done, 1 error, 2 usage, 3 blocked, 4 refused.');

  addServerCommands(program);
  addImportCommand(program);
  addProposalCommands(program);
  addWorktreeCommands(program);
  addTagCommand(program);
  addStorageCommands(program);
  addMountCommand(program);
  addViewCommand(program);
  addOperatorCommands(program);
  return program;
}
