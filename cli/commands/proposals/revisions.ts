import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { textOf, type Answer, type RawAnswer } from '../../../client';
import { oneLine } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import { connect, print, type Api, type ClientFlags } from '../../client/command';
import { table, withMore } from '../../client/format';

/** Adds a command that takes a proposal's number. `flags` are for its example. */
export type ForOne = (name: string, description: string, flags?: string) => Command;

export function addRevisionCommands(forOne: ForOne): void {
  forOne('revisions', 'list every head that a proposal has had')
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async (id: number, flags: ClientFlags & { cursor?: string }) => {
      const query = { cursor: flags.cursor };
      const page = await connect(flags).call('GET /proposals/:id/revisions', { params: { id }, query });
      const listing = table(page.items, {
        revision: (item) => item.number,
        head: (item) => item.head,
        pusher: (item) => item.pusher,
        pushed: (item) => item.createdAt,
        title: (item) => item.title,
      });
      print(flags, page, () => withMore(page, listing));
    });
  forOne('diff', "show a proposal's change, or what its author has altered since a revision", '--since 1')
    .option('--since <revision>', "an earlier revision's number or head; what a rebase brought in is left out")
    .action(showDiff);
  forOne('lift', 'end your requests for changes and your hold, without approving')
    .option('--reviewer <name>', "another reviewer's, which takes an admin")
    .action(async (id: number, flags: ClientFlags & { reviewer?: string }) => {
      const body = { reviewer: flags.reviewer };
      const lifted = await connect(flags).call('POST /proposals/:id/lift', { params: { id }, body });
      print(flags, lifted, () => `Lifted the request for changes to proposal ${id}.`);
    });
}

async function showDiff(id: number, flags: ClientFlags & { since?: string }): Promise<void> {
  const diff = await connect(flags).open('GET /proposals/:id/diff', { params: { id }, query: { since: flags.since } });
  const [head, base] = ['Trunkline-Head', 'Trunkline-Base'].map((name) => diff.headers.get(name));
  if (flags.json) return print(flags, { head, base, patch: await text(textOf(diff)) }, String);
  console.error(`Proposal ${id} is at --head ${head}${base ? ` --base ${base}` : ''}`);
  await printPatch(diff);
}

/** An escape sequence or a bare carriage return could hide lines from a reviewer. */
const harmless = (lines: string): string => lines.replace(/\r\n/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '\ufffd');

export async function printPatch(diff: RawAnswer): Promise<void> {
  try {
    for await (const chunk of textOf(diff)) process.stdout.write(harmless(chunk));
  } catch {
    throw new UserError('The diff was cut short.');
  }
}

/** Messages are indented, as in `git log`, so that none can pass for the server's own words. */
export async function printCommits(api: Api, id: number): Promise<void> {
  for (let cursor: string | null = '0'; cursor !== null;) {
    const page: Answer<'GET /proposals/:id/commits'> = await api.call('GET /proposals/:id/commits', {
      params: { id },
      query: { cursor },
    });
    for (const { id: commit, author, message, truncated } of page.items) {
      const lines = harmless(message)
        .trimEnd()
        .replace(/^(?=.)/gm, '    ');
      console.log(`\ncommit ${commit} by ${oneLine(author.name)}\n${lines}${truncated ? '…' : ''}`);
    }
    cursor = page.next;
  }
}

type Detail = Answer<'GET /proposals/:id'>;

const under = (heading: string, lines: string[]): string[] =>
  lines.length === 0 ? [] : [heading, ...lines.map((line) => `  ${oneLine(line)}`)];

export function stackLines({ id, stack }: Detail): string[] {
  return under(
    'Its stack, lowest first:',
    stack.map((one) => `${one.id} ${one.state}: ${one.title}${one.id === id ? ' (this one)' : ''}`),
  );
}

export function checkLines({ checks }: Detail): string[] {
  return under(
    'Checks:',
    checks.map(({ name, path, passed, by }) => `${name} ${passed ? 'passed' : 'failed'} for ${path}, says ${by}`),
  );
}

export function reviewLines({ reviews, head }: Detail): string[] {
  return reviews.map(({ reviewer, decision, hold, liftedBy, comment, head: reviewed }) => {
    const notes = [hold && 'a hold', reviewed !== head && 'of an earlier head', liftedBy && `lifted by ${liftedBy}`];
    const aside = notes.filter(Boolean).join(', ');
    return oneLine(`${reviewer}: ${decision}${aside && ` (${aside})`}${comment ? `: ${comment}` : ''}`);
  });
}
