import type { Page } from '../../core/api/contract';
import { oneLine } from '../../core/text';

export function examples(...commands: string[]): string {
  return `\nExample${commands.length > 1 ? 's' : ''}:\n${commands.map((command) => `  trunkline ${command}`).join('\n')}`;
}

/** To the second, in UTC. */
export function briefTime(iso: string | null): string | undefined {
  return iso?.replace(/\.\d+Z$/, 'Z');
}

export function withMore({ next }: Page<unknown>, listing: string): string {
  return next === null ? listing : `${listing}\nFor more, add: --cursor ${next}`;
}

export function inUnits(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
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

/** Users' text, set in so that none of its lines can pass for ours, and with nothing that would steer a terminal. */
export function indented(text: string): string {
  const lines = text.trimEnd().split(/\r\n|[\r\n]/);
  return lines.map((line) => `    ${line.replace(/[^\P{Cc}\t]/gu, '\ufffd')}`.trimEnd()).join('\n');
}
