import type { Command } from 'commander';
import { addAttestCommand } from './attest';
import { addLandingCommands } from './land';
import { addLeaseCommand } from './lease';
import { addPolicyCommand } from './policy';
import { addProposalCommand } from './proposal';

export function addProposalCommands(program: Command): void {
  addLandingCommands(program);
  addProposalCommand(program);
  addPolicyCommand(program);
  addAttestCommand(program);
  addLeaseCommand(program);
}
