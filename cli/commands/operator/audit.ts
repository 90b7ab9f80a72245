import type { Command } from 'commander';
import type { AuditDocument } from '../../../gateway/api/operator/audit';
import type { Page } from '../../../gateway/api/route';
import { clientCommand, connect, print, table, wholeNumber, type ClientFlags } from '../../client/command';
import { briefTime, examples, withMore } from '../../client/format';

interface AuditFlags extends ClientFlags {
  actor?: string;
  action?: string;
  path?: string;
  operation?: string;
  limit: number;
  cursor?: string;
}

export function addAuditCommand(program: Command): void {
  clientCommand(program, 'audit', 'read who did what, newest first')
    .option('--actor <name>', "only this token's doings")
    .option('--action <action>', 'such as queue.paused, or queue for all that begin with it')
    .option('--path <path>', 'only at or below this directory')
    .option('--operation <id>', 'only this operation, with every attempt at it')
    .option('--limit <count>', 'how many to show', wholeNumber, 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples('audit --action token', 'audit --actor docs-agent --json'))
    .action(async (flags: AuditFlags) => {
      const { actor, action, path, operation: operationId, limit, cursor } = flags;
      const query = { actor, action, path, operationId, limit, cursor };
      const page = await connect(flags).get<Page<AuditDocument>>('/audit', query);
      const listing = table(page.items, {
        at: (entry) => briefTime(entry.at),
        actor: (entry) => entry.actor,
        action: (entry) => entry.action,
        path: (entry) => entry.path,
        operation: (entry) => entry.operationId,
        detail: (entry) => entry.detail && JSON.stringify(entry.detail),
      });
      print(flags, page, () => withMore(page, listing));
    });
}
