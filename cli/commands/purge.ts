import { readFileSync } from 'node:fs';
import { Option, type Command } from 'commander';
import type { Answer } from '../../client';
import { counted } from '../../core/text';
import { UserError } from '../../core/user-error';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, fields } from '../client/format';
import { withProgress } from './storage';

interface PurgeFlags extends ClientFlags {
  textFile?: string;
  blob?: string;
  map?: string;
  yes?: boolean;
}

const MOST_SHOWN = 10;

export function addPurgeCommand(program: Command): void {
  clientCommand(program, 'purge', 'remove a secret from all history (admin); without --yes, only say what would change')
    .option('--text-file <file>', 'a file that holds the text to remove, and nothing else')
    .addOption(new Option('--blob <id>', 'remove the whole content of this version of a file').conflicts('textFile'))
    .option('--yes', 'rewrite history; writes wait meanwhile')
    .addOption(
      new Option('--map <commit>', "print what took a purged commit's place").conflicts(['textFile', 'blob', 'yes']),
    )
    .addHelpText('after', examples('purge --text-file leaked.txt', 'purge --text-file leaked.txt --yes'))
    .action(async (flags: PurgeFlags, command: Command) => {
      const { textFile, blob, map, yes } = flags;
      if ((textFile ?? blob ?? map) === undefined) command.error('error: give --text-file, --blob or --map');
      const api = connect(flags);
      if (map) return print(flags, await api.call('GET /purged/:id', { params: { id: map } }), ({ newId }) => newId);
      const body = { text: textFile === undefined ? undefined : readText(textFile), blob, dryRun: !yes };
      print(flags, await withProgress(api, api.call('POST /purge', { body })), describe);
    });
}

function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    const encoding = bytes.toString('hex', 0, 2) === 'fffe' ? 'utf-16le' : 'utf-8';
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    throw new UserError(`Cannot read ${file} as text: ${(error as Error).message}`);
  }
}

function listed(items: string[]): string {
  const rest = items.length - MOST_SHOWN;
  return items.slice(0, MOST_SHOWN).join(', ') + (rest > 0 ? ` and ${rest} more` : '') || 'none';
}

function describe(report: Answer<'POST /purge'>): string {
  const { dryRun, operationId, blobs, commits, tags, lfsObjects, fileNames, refs, proposals, outOfReach } = report;
  const rows = Object.entries(report.rows).map(([table, count]) => `${count} in ${table}`);
  const cannot = ['Rotate the secret. A purge cannot reach:', ...outOfReach.map((place) => `  ${place}`)].join('\n');
  if (blobs + commits + tags + lfsObjects + rows.length === 0 && !operationId)
    return `Nothing on the server holds it.\n\n${cannot}`;
  const summary = fields({
    [dryRun ? 'Would rewrite' : 'Rewrote']:
      `${counted(blobs, 'file version')}, ${counted(commits, 'commit')} and ${counted(tags, 'tag')}`,
    Files: listed(fileNames),
    ...(lfsObjects > 0 && { LFS: counted(lfsObjects, 'object') }),
    Refs: listed(refs.map(({ path, ref }) => `${path} (${ref.replace(/^refs\/(heads\/)?/, '')})`)),
    Proposals: listed(proposals.map(String)),
    Rows: listed(rows),
    ...(operationId && { Operation: operationId }),
  });
  return [summary, cannot, ...(dryRun ? ['Nothing was changed. To purge it, add --yes.'] : [])].join('\n\n');
}
