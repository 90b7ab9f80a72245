import type { ClientBase, Pool, QueryConfig } from 'pg';

/** The pool, or one connection that is inside a transaction. */
export type Db = Pool | ClientBase;
/** A connection inside a transaction. Queries are pipelined: those sent together cost one round trip. */
export type Tx = ClientBase;

const statements = new WeakMap<TemplateStringsArray, { name: string; text: string }>();
let statementCount = 0;

/**
 * Values always travel as parameters, and each statement is prepared once for each connection. PostgreSQL still plans it
 * at every call if it can see that a list is short, so the statements of every push hide theirs in a `(SELECT ...)`.
 */
export function sql(parts: TemplateStringsArray, ...values: unknown[]): QueryConfig {
  let statement = statements.get(parts);
  if (!statement) {
    statement = { name: `s${++statementCount}`, text: parts.reduce((text, part, index) => `${text}$${index}${part}`) };
    statements.set(parts, statement);
  }
  return { ...statement, values };
}

/** Column names come back in camelCase. */
export async function all<Row>(db: Db, query: QueryConfig): Promise<Row[]> {
  const { rows, fields } = await db.query<unknown[]>({ ...query, rowMode: 'array' });
  const keys = fields.map(({ name }) => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()));
  return rows.map((row) => Object.fromEntries(keys.map((key, index) => [key, row[index]])) as Row);
}

export async function maybe<Row>(db: Db, query: QueryConfig): Promise<Row | undefined> {
  return (await all<Row>(db, query))[0];
}

export async function one<Row>(db: Db, query: QueryConfig): Promise<Row> {
  const row = await maybe<Row>(db, query);
  if (row === undefined) throw new Error(`no row for: ${query.text}`);
  return row;
}

/** Gives the number of rows that it changed. */
export async function run(db: Db, query: QueryConfig): Promise<number> {
  return (await db.query(query)).rowCount ?? 0;
}

/** `pg` would send a JavaScript array as a PostgreSQL array. */
export function json(value: unknown): string {
  return JSON.stringify(value);
}
