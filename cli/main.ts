#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { UserError } from '../core/user-error';
import { VERSION } from '../runtime/files';
import { addImportCommand } from './commands/import';
import { addOperatorCommands } from './commands/operator';
import { addContentCommands } from './commands/content';
import { addStorageCommands } from './commands/storage';
import { addWorktreeCommands } from './commands/worktrees';
import { addProposalCommands } from './commands/proposals';
import { addServerCommands } from './commands/server';
import { addTagCommand } from './commands/tag';
import { EXIT, RefusedError } from './exit';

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
addContentCommands(program);
addOperatorCommands(program);

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  if (error instanceof RefusedError && process.argv.includes('--json'))
    console.log(JSON.stringify(error.document, null, 2));
  else console.error(error instanceof UserError ? `trunkline: ${error.message}` : error);
  return error instanceof RefusedError ? error.exitCode : EXIT.error;
}

void program
  .parseAsync()
  .catch((error: unknown) => (process.exitCode = report(error)))
  // A call to a Temporal that has gone may still be retrying. Exit once all that was printed has been written.
  .then(() => process.stdout.write('', () => process.exit()));
