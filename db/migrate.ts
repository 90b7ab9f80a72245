import { readdir } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { escapeIdentifier } from 'pg';
import { UserError } from '../core/user-error';
import { PACKAGE_ROOT } from '../runtime/files';
import { explained } from './connection';
import type { Database } from './database';
import { inspect, requireMigratable, warningsAbout, type DatabaseFacts } from './fitness';
import { all } from './sql';

const MIGRATIONS_DIR = join(PACKAGE_ROOT, 'db/migrations');

/** Throws, naming the cause, unless a server could start on this database. It changes nothing. */
export async function checkDatabase(database: Database): Promise<DatabaseFacts & { isCurrent: boolean }> {
  const facts = await inspect(database);
  const applied = facts.isInstalled ? await findApplied(database, facts) : [];
  const isCurrent = (await readdir(MIGRATIONS_DIR)).every((file) => applied.includes(parse(file).name));
  if (!isCurrent) requireMigratable(facts);
  return { ...facts, isCurrent };
}

async function findApplied(database: Database, { migrationsSchema }: DatabaseFacts): Promise<string[]> {
  const text = `SELECT name FROM ${escapeIdentifier(migrationsSchema ?? 'public')}.migrations`;
  try {
    const rows = await database.briefly(database.silenceMs, (db) => all<{ name: string }>(db, { text }));
    return rows.map(({ name }) => name);
  } catch (error) {
    throw explained(error);
  }
}

/** Checks the database and brings it up to date. Of several processes that start at once, one does and the rest wait. */
export async function migrate(database: Database, stopping: AbortSignal): Promise<void> {
  const { log } = database;
  const facts = await checkDatabase(database);
  for (const warning of warningsAbout(facts)) log.warn(warning);
  if (facts.isCurrent) return;
  const { runner } = await import('node-pg-migrate');
  const dbClient = await database.connect().catch((error: unknown) => {
    throw explained(error);
  });
  const giveUp = (): void => dbClient.cut('this process is stopping');
  stopping.addEventListener('abort', giveUp);
  try {
    stopping.throwIfAborted();
    // These suit the queue's prepared statements. A migration reads whole tables.
    await dbClient.query('RESET enable_seqscan; RESET enable_bitmapscan');
    await runner({
      dbClient,
      dir: MIGRATIONS_DIR,
      direction: 'up',
      migrationsTable: 'migrations',
      migrationsSchema: facts.migrationsSchema ?? undefined,
      advisoryLockMode: 'wait',
      singleTransaction: true,
      log: (message) => log.debug(message),
    });
  } catch (error) {
    throw stopping.aborted ? new UserError('Stopped before the database was migrated.') : explained(error);
  } finally {
    stopping.removeEventListener('abort', giveUp);
    await dbClient.end();
  }
}
