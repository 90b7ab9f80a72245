import { maybe, one, run, sql, type Db } from './sql';

export interface Installation {
  id: string;
  signingKey: string;
  pushPolicy: string;
}

export function findInstallation(db: Db): Promise<Installation | undefined> {
  return maybe(db, sql`SELECT id, signing_key, push_policy FROM installation`);
}

export function insertInstallation(db: Db, signingKey: string, pushPolicy: string): Promise<Installation> {
  return one(
    db,
    sql`INSERT INTO installation (signing_key, push_policy) VALUES (${signingKey}, ${pushPolicy})
        RETURNING id, signing_key, push_policy`,
  );
}

export async function setPushPolicy(db: Db, pushPolicy: string): Promise<void> {
  await run(db, sql`UPDATE installation SET push_policy = ${pushPolicy}`);
}
