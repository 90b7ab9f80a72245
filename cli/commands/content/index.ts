import type { Command } from 'commander';

export function addContentCommands(program: Command): void {
  void program;
}
