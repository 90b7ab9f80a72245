import type { Oid } from './oid';

/** One line of `trunkline doctor`. */
export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  /** What to do, if it is not ok. */
  hint?: string;
}

export function passed(name: string, detail: string): Check {
  return { name, ok: true, detail };
}

export function failedCheck(name: string, detail: string, hint?: string): Check {
  return { name, ok: false, detail, hint };
}

export function checkDisk(freeBytes: number, leastBytes: number): Check {
  const mebibytes = (bytes: number): string => `${Math.floor(bytes / 2 ** 20)} MiB`;
  const free = `${mebibytes(freeBytes)} free`;
  if (freeBytes >= leastBytes) return passed('disk', free);
  const detail = `${free}, and pushes need ${mebibytes(leastBytes)} (limits.freeDiskBytes)`;
  return failedCheck('disk', detail, 'Free some space, or grow the volume. Pushes then go on by themselves.');
}

export const FINDING_CODES = [
  'OBJECT_MISSING',
  'OBJECT_DAMAGED',
  'STORE_DAMAGED',
  'ROW_WRONG',
  'VIEW_STALE',
  'HISTORY_REWRITTEN',
  'REFLOG_BROKEN',
  'PURGE_UNFINISHED',
] as const;

/** One thing that `verify` found wrong. */
export interface Finding {
  code: (typeof FINDING_CODES)[number];
  message: string;
  path?: string;
  object?: Oid;
}
