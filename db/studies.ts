import { json, maybe, run, sql, type Db } from './sql';

export async function findStudy<Findings>(db: Db, key: string): Promise<Findings | undefined> {
  return (await maybe<{ findings: Findings }>(db, sql`SELECT findings FROM studies WHERE key = ${key}`))?.findings;
}

export async function saveStudy(db: Db, key: string, findings: object): Promise<void> {
  await run(
    db,
    sql`INSERT INTO studies (key, findings) VALUES (${key}, ${json(findings)})
        ON CONFLICT (key) DO UPDATE SET used_at = now()`,
  );
}

/** Only saves space: a study that is needed again is made again. */
export function deleteOldStudies(db: Db): Promise<number> {
  return run(db, sql`DELETE FROM studies WHERE used_at < now() - interval '1 day'`);
}
