// A session stands for one secret of a token, and holds no rights of its own. So it ends when that secret does.
import { hashSecret, newSecret } from '../../core/ids';
import { findSession, insertSession, takeSession, type SessionKind } from '../../db/sessions';
import type { Monorepo } from '../monorepo';

export const LIFE_SECONDS: Record<SessionKind, number> = { session: 14 * 86_400, link: 120 };

/** Masking twice gives the hash back. */
function mask(tokenHash: Buffer, secret: string): Buffer {
  const pad = hashSecret(`mask ${secret}`);
  return Buffer.from(tokenHash.map((byte, index) => byte ^ pad.readUInt8(index)));
}

/** Gives the secret of a new session or link. */
export async function openSession({ db }: Monorepo, kind: SessionKind, tokenHash: Buffer): Promise<string> {
  const secret = newSecret();
  await insertSession(db, kind, hashSecret(secret), mask(tokenHash, secret), LIFE_SECONDS[kind]);
  return secret;
}

/** The hash of the token's secret that a live session stands for. */
export async function tokenHashOf({ db }: Monorepo, secret: string): Promise<Buffer | undefined> {
  const found = await findSession(db, hashSecret(secret));
  return found && mask(found.masked, secret);
}

/** Ends a session or uses up a link, and gives the hash that it stood for. */
export async function closeSession({ db }: Monorepo, kind: SessionKind, secret: string): Promise<Buffer | undefined> {
  const found = await takeSession(db, kind, hashSecret(secret));
  return found && mask(found.masked, secret);
}
