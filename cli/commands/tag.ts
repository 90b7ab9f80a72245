import type { Command } from 'commander';

export function addTagCommand(program: Command): void {
  void program;
}
