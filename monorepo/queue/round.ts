import type { Requester } from '../../core/access';
import type { OutboxEvent } from '../../core/events';
import type { Verdict } from '../../core/operations';
import type { Change, Changes, RowOutcome } from '../../core/queue';
import type { Refusal } from '../../core/refusal';
import type { AuditEntry } from '../../db/journal';
import type { Row } from '../../db/queue';
import type { Tx } from '../../db/sql';
import type { Drafts } from '../../git/object';
import type { Monorepo } from '../monorepo';
import { asAudit, asEvent, type News } from '../operations/news';
import { Ledger } from '../views/ledger';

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
  /** Operations with no row of their own in this round, which a row has ended. Each is given as the row that it would have. */
  ended: { row: Row; verdict: Verdict }[];
  /** Operations whose workflows are to look again once the round has committed. */
  wakes: string[];
  /** For `checkpoint`: how to take back each change that a row has made to a fact. */
  undo: (() => unknown)[];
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

export interface Landers {
  /** The function that lands each type of queued change. */
  byType: { [Type in keyof Changes]: Lander<Changes[Type]> };
  /** Facts that nearly every row needs. They are read with the round's views, so they cost no further round trip. */
  commonFacts: Fact<unknown>[];
  /** The rows to read views and facts for: a row itself, or those that it stands for. */
  partsOf(row: Row): Row[];
  /** Whether a row needs a round of its own, because it changes what the others' facts were read from. */
  goesAlone(row: Row): boolean;
}

/** Puts news in the round's audit entries and events. */
export function tell({ audit, events }: Round, news: News): void {
  audit.push(asAudit(news));
  events.push(asEvent(news));
}

export function rowsOf<Type extends keyof Changes>(type: Type, rows: Row[]): Row<Changes[Type]>[] {
  return rows.filter((row): row is Row<Changes[Type]> => row.change.type === type);
}

export async function openRound(repo: Monorepo, tx: Tx, rows: Row[], readAhead: Fact<unknown>[] = []): Promise<Round> {
  const facts = new Map<Fact<unknown>, Promise<unknown>>();
  const fact = <T>(read: Fact<T>): Promise<T> => {
    if (!facts.has(read)) facts.set(read, read(tx, rows));
    return facts.get(read) as Promise<T>;
  };
  const paths = rows.map(({ path }) => path);
  const [ledger] = await Promise.all([Ledger.load(tx, paths), ...readAhead.map(fact)]);
  return { repo, tx, ledger, audit: [], events: [], writes: [], ended: [], wakes: [], undo: [], fact };
}

/** Gives a function that takes back all that the round does from now on. Until it ends, a round writes only to memory. */
export function checkpoint({ ledger, audit, events, writes, ended, wakes, undo }: Round): () => void {
  const lists = [audit, events, writes, ended, wakes].map((list) => ({ list, length: list.length }));
  const [moves, undone] = [ledger.moves.length, undo.length];
  return () => {
    for (const step of undo.splice(undone).reverse()) step();
    for (const { list, length } of lists) list.length = length;
    ledger.rewind(moves);
  };
}
