import type { Command } from 'commander';

export function addStorageCommands(program: Command): void {
  void program;
}
