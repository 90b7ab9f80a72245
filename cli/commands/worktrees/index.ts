import type { Command } from 'commander';

export function addWorktreeCommands(program: Command): void {
  void program;
}
