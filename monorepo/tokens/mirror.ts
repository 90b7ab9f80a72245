import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Pool } from 'pg';
import type { Requester } from '../../core/access';
import { UserError } from '../../core/user-error';
import {
  findGatewayTokens,
  forgetSilentGateways,
  hasSilentGateways,
  insertGateway,
  touchGateway,
} from '../../db/gateways';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { findMintedNames, mirrorTokens } from '../../db/tokens';
import { repeat } from '../../runtime/repeat';
import type { Monorepo } from '../monorepo';

const BEAT_MS = 3000;
/** A gateway that has been silent this long has gone. One that is only restarting is back sooner. */
const GONE_SECONDS = 30;

/**
 * Tells the database which tokens this gateway's settings hold, since workers check a token again as they land its
 * row. During a deploy gateways differ, so a token is revoked only once no gateway has it.
 */
export async function mirrorSettingsTokens(
  { db, log }: Monorepo,
  tokens: Requester[],
  url: string,
  stopping: AbortSignal,
): Promise<void> {
  const gateway = { id: randomUUID(), address: `${hostname()} ${url}`, tokens, startedAt: new Date() };
  const names = tokens.map(({ name }) => name);
  await changeGateways(db, async (tx) => {
    const [taken] = await findMintedNames(tx, names);
    if (taken) throw new UserError(`Wrong setting: auth.tokens: a token named ${taken} was already made at run time`);
    await Promise.all([insertGateway(tx, gateway), forgetSilentGateways(tx, GONE_SECONDS)]);
  });

  // After an outage every gateway looks silent. Only one that has itself been heard for long enough may judge.
  let heardSince = 0;
  let heardAt = Date.now();
  const beat = async (): Promise<void> => {
    if (!(await touchGateway(db, gateway.id))) await changeGateways(db, (tx) => insertGateway(tx, gateway));
    if (Date.now() - heardAt > (GONE_SECONDS * 1000) / 2) heardSince = Date.now();
    heardAt = Date.now();
    if (heardAt - heardSince > GONE_SECONDS * 1000 && (await hasSilentGateways(db, GONE_SECONDS))) {
      await changeGateways(db, (tx) => forgetSilentGateways(tx, GONE_SECONDS));
    }
  };
  void repeat(BEAT_MS, stopping, beat, (error) => log.debug({ err: error }, 'cannot show that this gateway is alive'));
}

/** The list of gateways and their tokens change in one transaction, so they always agree. */
function changeGateways(db: Pool, change: (tx: Tx) => Promise<void>): Promise<void> {
  return transaction(db, async (tx) => {
    await takeWriteLock(tx);
    await change(tx);
    await mirrorTokens(tx, await findGatewayTokens(tx));
  });
}
