import type { Command } from 'commander';
import { addMountCommand } from './mount';
import { addViewCommand } from './view';

export function addContentCommands(program: Command): void {
  addMountCommand(program);
  addViewCommand(program);
}
