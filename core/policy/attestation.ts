import { createPublicKey, sign, verify, type KeyObject } from 'node:crypto';
import { z } from 'zod';

/** What an issuer signs. It travels as the exact JSON text that was signed, so nothing needs a canonical form. */
export const statementSchema = z.strictObject({
  proposal: z.int().min(1),
  /** The directory whose policy asks for the check. */
  path: z.string(),
  policyVersion: z.int32().min(1),
  check: z.string(),
  /** The candidate's tree, or the head for a check that is bound to it. */
  subject: z.string().regex(/^[0-9a-f]{40}$/, 'takes a full object id'),
  passed: z.boolean(),
  issuer: z.string(),
  issuedAt: z.iso.datetime({ offset: true }),
});

export type Statement = z.output<typeof statementSchema>;

export interface SignedStatement {
  statement: string;
  /** Ed25519, in base64. */
  signature: string;
}

/** Reads the base64 body of an Ed25519 public key in PEM, with or without the lines around it. */
export function parsePublicKey(text: string): KeyObject | undefined {
  try {
    const der = Buffer.from(text.replace(/-----[A-Z ]+-----/g, ''), 'base64');
    const key = createPublicKey({ key: der, format: 'der', type: 'spki' });
    return key.asymmetricKeyType === 'ed25519' ? key : undefined;
  } catch {
    return undefined;
  }
}

export function publicKeyText(privateKey: KeyObject): string {
  return createPublicKey(privateKey).export({ format: 'der', type: 'spki' }).toString('base64');
}

export function signStatement(content: Statement, privateKey: KeyObject): SignedStatement {
  const statement = JSON.stringify(content);
  return { statement, signature: sign(null, Buffer.from(statement), privateKey).toString('base64') };
}

export function isSignedBy({ statement, signature }: SignedStatement, publicKey: string): boolean {
  const key = parsePublicKey(publicKey);
  return key !== undefined && verify(null, Buffer.from(statement), key, Buffer.from(signature, 'base64'));
}
