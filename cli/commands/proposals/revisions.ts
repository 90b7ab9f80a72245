import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { textOf, type RawAnswer } from '../../../client';
import { UserError } from '../../../core/user-error';
import { connect, print, type ClientFlags } from '../../client/command';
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

export async function printPatch(diff: RawAnswer): Promise<void> {
  try {
    // An escape sequence or a bare carriage return in a file could hide lines from its reviewer.
    for await (const chunk of textOf(diff)) {
      process.stdout.write(chunk.replace(/\r\n/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '\ufffd'));
    }
  } catch {
    throw new UserError('The diff was cut short.');
  }
}
