import type { Oid } from '../../core/oid';

export const FINDING_CODES = [
  'OBJECT_MISSING',
  'OBJECT_DAMAGED',
  'STORE_DAMAGED',
  'ROW_WRONG',
  'VIEW_STALE',
  'HISTORY_REWRITTEN',
  'REFLOG_BROKEN',
] as const;

/** One thing that `verify` found wrong. */
export interface Finding {
  code: (typeof FINDING_CODES)[number];
  message: string;
  path?: string;
  object?: Oid;
}
