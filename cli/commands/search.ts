import type { Command } from 'commander';
import type { Item } from '../../client';
import { EXIT } from '../../core/refusal-codes';
import { clientCommand, collect, connectFor, print, wholeNumber, type ClientFlags } from '../client/command';
import { examples, withMore } from '../client/format';

interface SearchFlags extends ClientFlags {
  regex?: true;
  ignoreCase?: true;
  glob?: string[];
  context?: number;
  rev?: string;
  proposal?: number;
  limit?: number;
  cursor?: string;
}

export function addSearchCommand(program: Command): void {
  clientCommand(program, 'search <text> [path]', "find text below a path (default: this clone's directory, or /)")
    .option('--regex', 'take the text for a Perl-compatible pattern')
    .option('-i, --ignore-case', 'match letters in either case')
    .option('--glob <glob>', 'only these files, or with ! not these; may be repeated', collect)
    .option('-C, --context <lines>', 'show lines around each match', wholeNumber)
    .option('--rev <revision>', "a commit's full id or a tag (default: main)")
    .option('--proposal <id>', "search a proposal's files", wholeNumber)
    .option('--limit <count>', 'the most matches to show (default: 100)', wholeNumber)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples("search timeout /services --glob '*.ts'", "search --regex 'retry\\(\\d+\\)'"))
    .action(async (q: string, path: string | undefined, flags: SearchFlags) => {
      const api = connectFor(path, flags);
      const { regex, ignoreCase, glob, context, rev, proposal, limit, cursor } = flags;
      const query = {
        q,
        path: path ?? api.location.clonePath,
        regex,
        ignoreCase,
        glob,
        context,
        rev,
        proposal,
        limit,
        cursor,
      };
      const found = await api.call('GET /search', { query });
      print(flags, found, ({ items }) =>
        withMore(found, items.map(describe).join(context ? '\n--\n' : '\n') || 'No match.'),
      );
      if (found.cut === null) return;
      console.error(found.cut);
      process.exitCode = EXIT.error;
    });
}

/** As grep prints it. Control characters, which could drive the terminal, become spaces. */
function describe({ path, line, text, before = [], after = [] }: Item<'GET /search'>): string {
  const shown = [...before, text, ...after].map((one, index) => {
    const mark = index === before.length ? ':' : '-';
    return `${path}${mark}${line - before.length + index}${mark}${one}`.replace(/[^\P{Cc}\t]/gu, ' ');
  });
  return shown.join('\n');
}
