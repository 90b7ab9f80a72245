import type { Oid } from '../../core/oid';
import { cannotPurge, NAMED_ID, type Leak } from '../../core/purge';
import { RefusedError } from '../../core/refusal';
import {
  editRows,
  listTables,
  pagesOfLogs,
  pagesOfRows,
  saveLogPiece,
  withAuditLogOpen,
  type LogPiece,
  type RowEdit,
  type Table,
} from '../../db/purge';
import type { Tx } from '../../db/sql';

export interface RowOrder {
  leak: Leak;
  /** Given if the rows are to be changed. Otherwise they are only searched. */
  newIdOf?: (id: Oid) => Oid;
}

/** How often a table is read again because others changed its rows meanwhile. */
const MOST_PASSES = 10;

/** The columns that take the new ids. In any table that is not listed, all do. */
const TAKING_NEW_IDS: Record<string, string[]> = {
  // These say what happened at the time.
  audit_log: [],
  events: [],
  outbox: [],
  // A result holds for the tree that was tested, so a rewritten one is tested again.
  attestations: [],
  runs: ['commit'],
  // These describe other repositories. A mirror's old ids are its lease.
  mirrors: [],
  worktrees: [],
  worktree_tickets: [],
  // A trigger keeps this up with the proposals.
  proposal_interests: [],
  purged_objects: ['new_id'],
};
/** Every column of these decides who may do what, so a purge changes none. */
const UNCHANGEABLE = ['installation', 'tokens', 'gateways'];

export function namesAny(text: string, newIdOf: (id: Oid) => Oid): boolean {
  return text.match(NAMED_ID)?.some((id) => newIdOf(id) !== id) ?? false;
}

/** Takes the text out of every row, and gives the rows their new ids. Gives how many rows of each table held the text. */
export async function purgeRows(tx: Tx, order: RowOrder): Promise<Record<string, number>> {
  const counts: [string, number][] = [];
  for (const table of await listTables(tx)) counts.push([table.name, await purgeTable(tx, table, order)]);
  counts.push(['run_logs', await purgeLogs(tx, order)]);
  return Object.fromEntries(counts.filter(([, count]) => count > 0));
}

async function purgeTable(tx: Tx, table: Table, { leak, newIdOf }: RowOrder): Promise<number> {
  const takesIds = newIdOf && TAKING_NEW_IDS[table.name]?.length !== 0;
  let count = 0;
  for (let passes = 1, isWhole = false; !isWhole; passes++) {
    if (passes > MOST_PASSES) throw new Error(`the rows of ${table.name} keep changing`);
    isWhole = true;
    const waiting: RowEdit[] = [];
    for await (const page of pagesOfRows(tx, table)) {
      const holding = new Set(page.filter(({ fields }) => leak.isInJson(fields)));
      const due = page.filter((row) => holding.has(row) || (takesIds && namesAny(row.fields, newIdOf)));
      const edits = due
        .map(({ place, fields }) => ({ place, changed: changesTo(table, fields, leak, newIdOf) }))
        .filter(({ changed }) => Object.keys(changed).length > 0);
      if (passes === 1) count += holding.size;
      if (!newIdOf || edits.length === 0) continue;
      // A table cannot be altered while a cursor reads it.
      if (table.name === 'audit_log') waiting.push(...edits);
      else if ((await editRows(tx, table.name, edits)) < edits.length) isWhole = false;
    }
    if (waiting.length > 0) await withAuditLogOpen(tx, () => editRows(tx, table.name, waiting));
  }
  return count;
}

function changesTo({ name, keys }: Table, fields: string, leak: Leak, newIdOf?: (id: Oid) => Oid): RowEdit['changed'] {
  const changed: RowEdit['changed'] = {};
  for (const [column, value] of Object.entries(JSON.parse(fields) as object)) {
    const takesIds = newIdOf && (TAKING_NEW_IDS[name]?.includes(column) ?? true);
    const before = JSON.stringify(value);
    const after = JSON.stringify(value, (_, part: unknown) => {
      if (typeof part !== 'string') return part;
      return leak.removeFrom(takesIds ? part.replace(NAMED_ID, newIdOf) : part);
    });
    const isFixed = keys.includes(column) || UNCHANGEABLE.includes(name);
    if (leak.isInJson(isFixed ? before : after)) throw new RefusedError(cannotPurge(`${name}.${column}`));
    if (after !== before) changed[column] = JSON.parse(after);
  }
  return changed;
}

/** The text may begin in one piece of a log and end in a later one. Gives how many pieces held some of it. */
async function purgeLogs(tx: Tx, { leak, newIdOf }: RowOrder): Promise<number> {
  if (leak.span === 0) return 0;
  const touched = new Set<string>();
  let recent: LogPiece[] = [];
  for await (const page of pagesOfLogs(tx)) {
    for (const piece of page) {
      recent = [...lastOf(recent, piece.runId, leak.span), piece];
      let joined = Buffer.concat(recent.map(({ bytes }) => bytes));
      if (!leak.isIn(joined)) continue;
      leak.blank(joined);
      for (const one of recent) {
        const bytes = joined.subarray(0, one.bytes.length);
        joined = joined.subarray(bytes.length);
        if (bytes.equals(one.bytes)) continue;
        one.bytes = bytes;
        touched.add(`${one.runId} ${one.upto}`);
        if (newIdOf) await saveLogPiece(tx, one);
      }
    }
  }
  return touched.size;
}

/** The last pieces of a run's log, enough of them to hold that many bytes. */
function lastOf(pieces: LogPiece[], runId: number, bytes: number): LogPiece[] {
  const end = pieces.at(-1)?.upto ?? 0;
  return pieces.filter((piece) => piece.runId === runId && end - piece.upto < bytes);
}
