import { createHash, randomBytes } from 'node:crypto';

/** A digest of JSON values, for comparing one request with another. */
export function fingerprint(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** The installation is part of every id, so that two servers can share a Temporal namespace. */
export function operationId(installationId: string, identity: unknown[]): string {
  return fingerprint(installationId, ...identity).slice(0, 20);
}

/** Safe in a URL. The prefix lets a secret scanner recognise it. */
export function newSecret(): string {
  return `tl_${randomBytes(24).toString('base64url')}`;
}

export function hashSecret(secret: string): Buffer {
  return createHash('sha256').update(secret).digest();
}
