import type { Requester } from '../../core/access';
import type { Change, MergeChange, RowOutcome } from '../../core/queue';
import type { Refusal } from '../../core/refusal';
import type { AuditEntry, OutboxEvent } from '../../db/journal';
import type { Row } from '../../db/queue';
import type { Tx } from '../../db/sql';
import type { Drafts } from '../../git/object';
import type { Monorepo } from '../monorepo';
import type { Ledger } from '../views/ledger';

/** Something read from the database that rows of a round share, such as the policies. */
export type Fact<T> = (tx: Tx, rows: Row[]) => Promise<T>;

/** One round's transaction, as each of its rows sees it: with all that the rows before it did. */
export interface Round {
  repo: Monorepo;
  /** It holds the write lock. What a row writes here is undone if the round is. */
  tx: Tx;
  ledger: Ledger;
  audit: AuditEntry[];
  events: OutboxEvent[];
  /** Statements that no later row needs to see. They are sent with the round's last, so they cost no round trip. */
  writes: (() => Promise<unknown>)[];
  /** Reads a fact the first time a row asks. A row that changes the fact updates the value too. */
  fact<T>(read: Fact<T>): Promise<T>;
}

/** One row's turn in a round. */
export interface Landing<C extends Change = Change> extends Round {
  row: Row<C>;
  /** The row's token as it is now. */
  requester: Requester;
  /** Objects that the row makes. They are stored unless it is refused. */
  drafts: Drafts;
}

/** Decides one row. Before refusing, it must have moved no view, except to repair one. */
export type Lander<C extends Change> = (landing: Landing<C>) => Promise<RowOutcome | Refusal>;

export function mergeRowsOf(rows: Row[]): Row<MergeChange>[] {
  return rows.filter((row): row is Row<MergeChange> => row.change.type === 'merge');
}
