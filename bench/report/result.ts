import type { Spread } from '../measure/samples';
import { whole, type Usage } from '../measure/usage';

export type Target = ['at least' | 'at most' | 'under', number];

/** One line of the summary. */
export interface Figure {
  measure: string;
  /** What was seen, and what it is compared with. */
  measured?: string;
  against?: string;
  value: number;
  unit: '×' | ' ms' | ' s' | ' MiB' | ' a second' | '';
  target?: Target;
}

export interface Table {
  title: string;
  head: string[];
  rows: string[][];
}

/** A point of the chart. */
export interface RatePoint {
  peer: string;
  agents: number;
  perSecond: number;
}

export interface Result {
  figures: Figure[];
  /** Tables of one title are printed as one. */
  tables?: Table[];
  points?: RatePoint[];
  /** The numbers behind the figures, for the JSON alone. */
  samples: object;
}

export function isMet(value: number, [bound, limit]: Target): boolean {
  return { 'at least': value >= limit, 'at most': value <= limit, under: value < limit }[bound];
}

/** Three significant digits, but every digit of a whole part. */
export function rounded(value: number): string {
  return value.toLocaleString(
    'en-US',
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

export function milliseconds({ median, p99 }: Spread): string {
  return `${rounded(median)} ms (p99 ${rounded(p99)})`;
}

/** The ratio of two median times. */
export function timeRatio(measure: string, measured: Spread, against: Spread, atMost?: number): Figure {
  return {
    measure,
    measured: milliseconds(measured),
    against: milliseconds(against),
    value: measured.median / against.median,
    unit: '×',
    target: atMost === undefined ? undefined : ['at most', atMost],
  };
}

/** A column for each usage, and a row for each part. */
export function usageTable(title: string, columns: Record<string, Usage>): Table {
  const usages = Object.values(columns);
  const parts = [...new Set(usages.flatMap(Object.keys))];
  return {
    title,
    head: ['Part', ...Object.keys(columns)],
    rows: [
      ...parts.map((part) => [part, ...usages.map((usage) => usage[part]?.toFixed(1) ?? '')]),
      ['all', ...usages.map((usage) => whole(usage).toFixed(1))],
    ],
  };
}
