import { text as readAll } from 'node:stream/consumers';
import { Option, type Command } from 'commander';
import type { Item } from '../../../client';
import { placeOf } from '../../../core/proposals/comments';
import { oneLine } from '../../../core/text';
import { clientCommand, connect, print, wholeNumber, type ClientFlags } from '../../client/command';
import { briefTime, examples, indented } from '../../client/format';
import type { ForOne } from './revisions';

interface CommentFlags extends ClientFlags {
  file?: string;
  line?: number;
  head?: string;
  replyTo?: number;
  resolve?: true;
}

export function addCommentCommands(proposal: Command, forOne: ForOne): void {
  const sample = '"Can this be null?" --file /services/api/index.js --line 40';
  forOne('comment', 'comment on a line, a file or the whole proposal, or reply in a thread', sample)
    .argument('<text>', 'what to say, or - to read it from standard input')
    .option('--file <path>', "the file, from the monorepo's root")
    .option('--line <number>', 'its line, as the head has it', wholeNumber)
    .option('--head <commit>', 'the head that you read, so that a later push does not misplace the comment')
    .addOption(new Option('--reply-to <number>', 'the thread to answer').argParser(wholeNumber).conflicts('file'))
    .option('--resolve', 'resolve the thread as well')
    .action(comment);
  forOne('comments', "show a proposal's threads, each at its line in the present head", '--state open')
    .addOption(new Option('--state <state>', 'only those in this state').choices(['open', 'resolved']))
    .action(async (id: number, flags: ClientFlags & { state?: 'open' | 'resolved' }) => {
      const request = { params: { id }, query: { state: flags.state } };
      const items = await connect(flags).all('GET /proposals/:id/comments', request);
      print(flags, { items, next: null }, () => items.map(describeThread).join('\n\n') || 'None.');
    });
  clientCommand(proposal, 'resolve', 'resolve a thread')
    .argument('<thread>', "the thread's number, which `proposal comments` shows after #", wholeNumber)
    .option('--reopen', 'open it again')
    .addHelpText('after', examples('proposal resolve 31'))
    .action(async (id: number, flags: ClientFlags & { reopen?: true }) => {
      const body = { resolved: !flags.reopen };
      const thread = await connect(flags).call('POST /comments/:id/resolve', { params: { id }, body });
      print(
        flags,
        thread,
        () => `Thread #${thread.id} of proposal ${thread.proposalId} is ${flags.reopen ? 'open' : 'resolved'}.`,
      );
    });
}

async function comment(id: number, text: string, flags: CommentFlags): Promise<void> {
  const api = connect(flags);
  const { file, line, head, replyTo, resolve } = flags;
  const body = { body: text === '-' ? await readAll(process.stdin) : text, file, line, head, replyTo };
  const made = await api.call('POST /proposals/:id/comments', { params: { id }, body });
  if (resolve) await api.call('POST /comments/:id/resolve', { params: { id: made.id }, body: {} });
  const done = made.replyTo ? `Replied in thread #${made.replyTo}` : `Started thread #${made.id}`;
  print(flags, made, () => `${done} of proposal ${id}${resolve ? ', and resolved it' : ''}.`);
}

export function describeThread(thread: Item<'GET /proposals/:id/comments'>): string {
  const { id, original, resolvedBy, replies } = thread;
  return [
    `#${id} on ${placeOf(thread)}${resolvedBy ? `, resolved by ${resolvedBy}` : ''}`,
    ...(original.quote ? [`  > ${oneLine(original.quote)}`] : []),
    ...[thread, ...replies].flatMap(({ author, createdAt, body }) => [
      `  ${author}, ${briefTime(createdAt)}:`,
      indented(body),
    ]),
  ].join('\n');
}
