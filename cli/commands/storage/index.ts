import type { Command } from 'commander';
import { addBackupCommands } from './backup';
import { addUpkeepCommands } from './upkeep';

export function addStorageCommands(program: Command): void {
  addUpkeepCommands(program);
  addBackupCommands(program);
}
