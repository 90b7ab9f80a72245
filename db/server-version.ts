import { Client } from 'pg';
import { one, sql } from './sql';

/** Connects, asks and leaves, changing nothing. */
export async function serverVersion(url: string, timeoutMs: number): Promise<string> {
  const client = new Client({ connectionString: url, connectionTimeoutMillis: timeoutMs });
  await client.connect();
  try {
    return (await one<{ serverVersion: string }>(client, sql`SHOW server_version`)).serverVersion;
  } finally {
    await client.end();
  }
}
