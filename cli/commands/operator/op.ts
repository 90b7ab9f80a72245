import type { Command } from 'commander';
import { refusalLines } from '../../../core/refusal';
import type { OperationDocument } from '../../../gateway/api/operator/operations';
import type { Page } from '../../../gateway/api/route';
import { clientCommand, connect, fields, print, table, wholeNumber, type ClientFlags } from '../../client/command';
import { tryUserGit } from '../../client/git';
import { EXIT } from '../../exit';
import { addRevertCommand } from '../proposals/land';
import { briefTime, examples, withMore } from '../../client/format';

const SAMPLE_ID = '3f9c2a71d04be8c65a10';

interface ListFlags extends ClientFlags {
  commit?: string;
  path?: string;
  state?: string;
  kind?: string;
  requester?: string;
  limit?: number;
  cursor?: string;
}

export function addOpCommand(program: Command): Command {
  const op = program
    .command('op')
    .description('find, inspect, cancel, retry and revert pushes and other operations')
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

  const addForOne = (name: string, description: string, method: string, suffix: string): Command =>
    clientCommand(op, `${name} <id>`, description)
      .addHelpText('after', examples(`op ${name} ${SAMPLE_ID}`))
      .action(async (id: string, flags: ClientFlags) => {
        const path = `/operations/${encodeURIComponent(id)}${suffix}`;
        const operation = await connect(flags).json<OperationDocument>(method, path);
        print(flags, operation, describeOperation);
        if (name === 'retry' && operation.state === 'blocked') process.exitCode = EXIT.blocked;
      });
  addForOne('show', 'show how an operation stands, or how it ended and why', 'GET', '');
  addForOne('cancel', 'withdraw an operation that has not begun to take effect', 'POST', '/cancel');
  addForOne('retry', 'run a failed or cancelled operation again, and wait for the outcome', 'POST', '/retry');
  addRevertCommand(op);
  return op;
}

async function list(flags: ListFlags): Promise<Page<OperationDocument>> {
  const { commit, path, state, kind, requester, limit, cursor } = flags;
  const query = { commit, path, state, kind, requester, limit, cursor };
  const page = await connect(flags).get<Page<OperationDocument>>('/operations', query);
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

export function describeOperation(operation: OperationDocument): string {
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
