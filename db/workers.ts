import { all, run, sql, type Db } from './sql';

/** A worker that has been silent this long is dead or frozen. */
const SILENCE_SECONDS = 10;

/** Also forgets workers that died long ago. */
export async function noteWorker(db: Db, id: string, name: string): Promise<void> {
  await run(
    db,
    sql`WITH forgotten AS (DELETE FROM workers WHERE id <> ${id} AND seen_at < now() - interval '1 hour')
        INSERT INTO workers (id, name) VALUES (${id}, ${name}) ON CONFLICT (id) DO UPDATE SET seen_at = now()`,
  );
}

export async function forgetWorker(db: Db, id: string): Promise<void> {
  await run(db, sql`DELETE FROM workers WHERE id = ${id}`);
}

export async function findLiveWorkers(db: Db): Promise<string[]> {
  const query = sql`SELECT name FROM workers WHERE seen_at > now() - make_interval(secs => ${SILENCE_SECONDS}) ORDER BY name`;
  return (await all<{ name: string }>(db, query)).map(({ name }) => name);
}
