import type { Change } from '../../core/contracts/queue';
import type { Oid } from '../../core/oid';
import type { Row } from '../../db/queue';
import type { Lineage } from './lineage';

export interface IntegrationRequest {
  proposalId: number;
  head: Oid;
}

/** A `merge` row. */
export interface MergeChange extends Change, IntegrationRequest {
  type: 'merge';
  owner: string;
  fence?: number;
  /** When the integration was asked for. It dates the merge commit, so a retry on the same tip builds the same one. */
  seconds: number;
  lineage: Lineage;
  /** Git's full merge of the head into the tree `onto`. */
  resolved?: { onto: Oid; tree: Oid };
}

export function mergeRowsOf(rows: Row[]): Row<MergeChange>[] {
  return rows.filter((row): row is Row<MergeChange> => row.change.type === 'merge');
}
