import { createHash } from 'node:crypto';

/** A digest of JSON values, for comparing one request with another. */
export function fingerprint(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** The installation is part of every id, so that two servers can share a Temporal namespace. */
export function operationId(installationId: string, identity: unknown[]): string {
  return fingerprint(installationId, ...identity).slice(0, 20);
}
