import { Command } from 'commander';
import { VERSION } from '../runtime/files';
import { addBranchCommands } from './commands/branches';
import { addHealthCommands } from './commands/health';
import { addImportCommands } from './commands/import/import';
import { addLeaseCommands } from './commands/leases';
import { addLoginCommands } from './commands/login';
import { addMcpCommand } from './commands/mcp';
import { addMirrorCommands } from './commands/mirrors';
import { addMountCommands } from './commands/mounts';
import { addMoveCommand } from './commands/moves';
import { addOpenCommand } from './commands/open';
import { addOperationCommands } from './commands/operations';
import { addPolicyCommands } from './commands/policy/policy';
import { addProposalCommands } from './commands/proposals/land';
import { addPurgeCommand } from './commands/purge';
import { addQueueCommands } from './commands/queue';
import { addSearchCommand } from './commands/search';
import { addServerCommands } from './commands/server';
import { addStorageCommands } from './commands/storage';
import { addTagCommands } from './commands/tags';
import { addTokenCommands } from './commands/tokens';
import { addRunnerCommand } from './commands/trains/runner';
import { addTrainCommands } from './commands/trains/trains';
import { addViewCommands } from './commands/views';
import { addWebhookCommands } from './commands/webhooks';
import { addWorktreeCommands } from './commands/worktrees';

export function createProgram(): Command {
  const program = new Command('trunkline')
    .description('A Git server for a monorepo that many coding agents write to at once.')
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError('Add --help for usage.')
    .addHelpText('after', '\nExit codes: 0 done, 1 error, 2 usage, 3 blocked, 4 refused.');

  addServerCommands(program);
  addLoginCommands(program);
  addOpenCommand(program);
  addImportCommands(program);
  addProposalCommands(program);
  addPolicyCommands(program);
  addTrainCommands(program);
  addRunnerCommand(program);
  addLeaseCommands(program);
  addWorktreeCommands(program);
  addSearchCommand(program);
  addMcpCommand(program);
  addBranchCommands(program);
  addTagCommands(program);
  addMirrorCommands(program);
  addStorageCommands(program);
  addPurgeCommand(program);
  addMountCommands(program);
  addMoveCommand(program);
  addViewCommands(program);
  addQueueCommands(program);
  addOperationCommands(program);
  addTokenCommands(program);
  addWebhookCommands(program);
  addHealthCommands(program);
  return program;
}
