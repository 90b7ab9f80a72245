import type { Command } from 'commander';
import { addViewCommand } from './view';

export function addContentCommands(program: Command): void {
  addViewCommand(program);
}
