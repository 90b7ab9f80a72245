import type { Command } from 'commander';
import { addAuditCommand } from './audit';
import { addDoctorCommand } from './doctor';
import { addOpCommand } from './op';
import { addQueueCommand } from './queue';
import { addRecoverCommand } from './recover';
import { addTokenCommand } from './token';
import { addVerifyCommand } from './verify';

export function addOperatorCommands(program: Command): void {
  addQueueCommand(program);
  addOpCommand(program);
  addTokenCommand(program);
  addAuditCommand(program);
  addVerifyCommand(program);
  addRecoverCommand(program);
  addDoctorCommand(program);
}
