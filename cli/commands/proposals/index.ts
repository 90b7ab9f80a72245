import type { Command } from 'commander';

export function addProposalCommands(program: Command): void {
  void program;
}
