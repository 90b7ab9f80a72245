import type { Command } from 'commander';

export function addOperatorCommands(program: Command): void {
  void program;
}
