import type { Requester } from '../core/access';
import { all, json, run, sql, type Db } from './sql';

export interface GatewayRecord {
  id: string;
  /** Its machine and URL. Only one process at a time can have those, so a restart replaces its own record. */
  address: string;
  tokens: Requester[];
  startedAt: Date;
}

/** Says that the gateway is alive. False if it has been forgotten. */
export async function touchGateway(db: Db, id: string): Promise<boolean> {
  return (await run(db, sql`UPDATE gateways SET seen_at = now() WHERE id = ${id}`)) > 0;
}

export async function insertGateway(db: Db, { id, address, tokens, startedAt }: GatewayRecord): Promise<void> {
  await run(
    db,
    sql`WITH replaced AS (DELETE FROM gateways WHERE address = ${address} AND started_at < ${startedAt})
        INSERT INTO gateways (id, address, tokens, started_at) VALUES (${id}, ${address}, ${json(tokens)}, ${startedAt})
        ON CONFLICT (id) DO NOTHING`,
  );
}

export async function hasSilentGateways(db: Db, silentSeconds: number): Promise<boolean> {
  return (await run(db, sql`SELECT FROM gateways WHERE seen_at < now() - make_interval(secs => ${silentSeconds})`)) > 0;
}

export async function forgetSilentGateways(db: Db, silentSeconds: number): Promise<void> {
  await run(db, sql`DELETE FROM gateways WHERE seen_at < now() - make_interval(secs => ${silentSeconds})`);
}

/** The tokens of all gateways. Where two have one name, it is as the gateway that started last has it. */
export async function findGatewayTokens(db: Db): Promise<Requester[]> {
  const query = sql`SELECT DISTINCT ON (token->>'name') token FROM gateways, jsonb_array_elements(tokens) token
                    ORDER BY token->>'name', started_at DESC`;
  return (await all<{ token: Requester }>(db, query)).map(({ token }) => token);
}
