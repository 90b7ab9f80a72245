import type { Command } from 'commander';
import type { Answer, Item, Query } from '../../client';
import { refusalLines } from '../../core/refusal';
import { EXIT } from '../../core/refusal-codes';
import { clientCommand, connect, print, wholeNumber, type ClientFlags } from '../client/command';
import { briefTime, examples, fields, table, withMore } from '../client/format';
import { tryUserGit } from '../client/git';
import { addBackportCommand, addRevertCommand } from './proposals/land';

const SAMPLE_ID = '3f9c2a71d04be8c65a10';

type ListFlags = ClientFlags & Query<'GET /operations'>;
type AuditFlags = ClientFlags & Query<'GET /audit'> & { operation?: string };

export function addOperationCommands(program: Command): void {
  const op = program
    .command('op')
    .description('find, inspect, cancel, retry, revert and backport pushes and other operations')
    .addHelpText('after', examples('op list --state failed', 'op find HEAD'));

  clientCommand(op, 'list', 'list operations, newest first')
    .option('--path <path>', 'only those at or below this directory')
    .option('--state <state>', 'prepared, queued, running, blocked, done, failed or cancelled')
    .option('--kind <kind>', 'such as push, import or integration')
    .option('--requester <name>', "only this token's")
    .option('--commit <id>', 'only those that pushed or made this commit')
    .option('--limit <count>', 'how many to show', wholeNumber, 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples('op list --path /docs --state failed'))
    .action(async (flags: ListFlags) => void (await list(flags)));
  clientCommand(op, 'find <commit>', 'find the operations that pushed or made a commit: an id, or a name in this clone')
    .addHelpText('after', examples('op find HEAD'))
    .action(async (name: string, flags: ClientFlags) => {
      const resolved = await tryUserGit(['rev-parse', '--verify', '--end-of-options', `${name}^{commit}`], {});
      const { items } = await list({ ...flags, commit: resolved.ok ? resolved.stdout.trim() : name });
      if (items.length === 0) process.exitCode = EXIT.error;
    });

  const addForOne = (name: 'show' | 'cancel' | 'retry', description: string): Command =>
    clientCommand(op, `${name} <id>`, description)
      .addHelpText('after', examples(`op ${name} ${SAMPLE_ID}`))
      .action(async (id: string, flags: ClientFlags) => {
        const route = name === 'show' ? 'GET /operations/:id' : (`POST /operations/:id/${name}` as const);
        const operation = await connect(flags).call(route, { params: { id } });
        print(flags, operation, describeOperation);
        if (name === 'retry' && operation.state === 'blocked') process.exitCode = EXIT.blocked;
      });
  addForOne('show', 'show how an operation stands, or how it ended and why');
  addForOne('cancel', 'withdraw an operation that has not begun to take effect');
  addForOne('retry', 'run a failed or cancelled operation again, and wait for the outcome');
  addRevertCommand(op);
  addBackportCommand(op);
  addAuditCommand(program);
}

async function list(flags: ListFlags): Promise<Answer<'GET /operations'>> {
  const { commit, path, state, kind, requester, limit, cursor } = flags;
  const query = { commit, path, state, kind, requester, limit, cursor };
  const page = await connect(flags).call('GET /operations', { query });
  const listing = table(page.items, {
    id: (item) => item.id,
    started: (item) => briefTime(item.createdAt),
    kind: (item) => item.kind,
    state: (item) => item.state,
    outcome: (item) => item.refusal?.code ?? item.landedCommit?.slice(0, 12),
    requester: (item) => item.requester,
    path: (item) => item.path,
  });
  print(flags, page, () => withMore(page, listing));
  return page;
}

function describeOperation(operation: Item<'GET /operations'>): string {
  const { id, kind, state, attempt, path, requester, refusal } = operation;
  const facts = fields({
    operation: id,
    kind,
    state,
    attempt,
    path,
    requester,
    started: briefTime(operation.createdAt),
    finished: briefTime(operation.finishedAt),
    'pushed commit': operation.pushedCommit,
    'landed commit': operation.landedCommit,
    'root commit': operation.rootCommit,
  });
  return refusal ? [facts, '', ...refusalLines(refusal)].join('\n') : facts;
}

function addAuditCommand(program: Command): void {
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
      const page = await connect(flags).call('GET /audit', { query });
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
