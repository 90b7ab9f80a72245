import { InvalidArgumentError, type Command } from 'commander';
import { oneLine } from '../../core/text';
import { Api } from './api';
import { locateServer } from './locate';

export interface ClientFlags {
  url?: string;
  token?: string;
  data?: string;
  json?: boolean;
}

/** Adds a command that talks to the server. `usage` is its name and arguments, such as `show <id>`. */
export function clientCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .optionsGroup('Connection and output:')
    .option('--url <url>', "the server (default: TRUNKLINE_URL, this clone's remote, or the data directory's)")
    .option('--token <token>', 'prefer TRUNKLINE_TOKEN, which other users of this machine cannot see')
    .option('--data <dir>', "a local server's data directory (default: .trunkline)")
    .option('--json', 'print JSON, for programs')
    .optionsGroup('Options:')
    .hook('preAction', () => void process.stdout.on('error', endIfReaderHasGone));
}

/** As after `| head`. */
function endIfReaderHasGone(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
}

export function connect(flags: ClientFlags): Api {
  return new Api(locateServer(flags));
}

/** Prints the value as JSON for programs, or `forPeople` of it. */
export function print<T>({ json }: ClientFlags, value: T, forPeople: (value: T) => string): void {
  console.log(json ? JSON.stringify(value, null, 2) : forPeople(value));
}

type Cell = string | number | boolean | null | undefined;

function aligned(rows: Cell[][]): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(String(cell ?? '-'))));
  const widthOf = (column: number): number =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0);
  const widths = (cells[0] ?? []).map((_, column) => widthOf(column));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return cells.map((row) => line(row).trimEnd()).join('\n');
}

/** A row for each item, under the keys of `columns`. */
export function table<Item>(items: Item[], columns: Record<string, (item: Item) => Cell>, ifEmpty = 'None.'): string {
  if (items.length === 0) return ifEmpty;
  const heads = Object.keys(columns).map((head) => head.toUpperCase());
  return aligned([heads, ...items.map((item) => Object.values(columns).map((cellOf) => cellOf(item)))]);
}

/** A line for each field that has a value. */
export function fields(values: Record<string, Cell>): string {
  return aligned(Object.entries(values).filter(([, value]) => value !== undefined && value !== null));
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It takes a whole number.');
  return Number(text);
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
