import type { Command } from 'commander';
import { addUpkeepCommands } from './upkeep';

export function addStorageCommands(program: Command): void {
  addUpkeepCommands(program);
}
