import { createPublicKey, sign, verify, type KeyObject } from 'node:crypto';
import type { Statement } from './statement';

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
