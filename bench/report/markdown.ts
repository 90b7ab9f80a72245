import { isMet, rounded, type Figure, type Result, type Table } from './result';

export interface Report {
  machine: string;
  quick: boolean;
  /** By row. */
  results: Record<string, Result>;
  failures: Record<string, string>;
}

function summaryRow(row: string, { measure, measured = '', against = '', value, unit, target }: Figure): string[] {
  const verdict = target ? [`${target[0]} ${target[1]}${unit}`, isMet(value, target) ? 'yes' : '**no**'] : ['', ''];
  return [`\`${row}\``, measure, measured, against, `${rounded(value)}${unit}`, ...verdict];
}

/** The columns are padded, so it reads as well in a terminal. */
function markdownTable({ title, head, rows }: Table): string {
  const widths = head.map((_, column) => Math.max(3, ...[head, ...rows].map((cells) => cells[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => (cells[column] ?? '').padEnd(width)).join(' | ')} |`;
  return [`### ${title}`, '', line(head), line(widths.map((width) => '-'.repeat(width))), ...rows.map(line)].join('\n');
}

export function markdown({ machine, quick, results, failures }: Report): string {
  const summary: Table = {
    title: 'Against the targets',
    head: ['Row', 'Measure', 'Trunkline', 'Against', 'Result', 'Target', 'Met'],
    rows: Object.entries(results).flatMap(([row, { figures }]) => figures.map((figure) => summaryRow(row, figure))),
  };
  const details = new Map<string, Table>();
  for (const table of Object.values(results).flatMap(({ tables = [] }) => tables)) {
    details.set(table.title, { ...table, rows: [...(details.get(table.title)?.rows ?? []), ...table.rows] });
  }
  const paragraphs = [
    `Measured on ${machine}.`,
    ...(quick ? ['This was a quick run: its figures show only that the benchmark works.'] : []),
    ...[summary, ...details.values()].map(markdownTable),
    ...Object.entries(failures).map(([row, message]) => `The row \`${row}\` failed: ${message}`),
  ];
  return `${paragraphs.join('\n\n')}\n`;
}
