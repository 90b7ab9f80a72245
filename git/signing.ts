import { createMessage, generateKey, readPrivateKey, sign, type PrivateKey } from 'openpgp';
import type { Commit } from '../core/commit';
import type { Oid } from '../core/oid';
import { SERVER_EMAIL } from '../core/provenance';
import { encodeCommit } from './commit';
import type { Drafts } from './object';

/** A verifier refuses a signature older than its key, so the key is dated before any host's idea of now. */
const KEY_DATE = new Date('2020-01-01T00:00:00Z');

/** An armored Ed25519 private key, in the form that GnuPG 2.2 reads. */
export async function generateSigningKey(): Promise<string> {
  const { privateKey } = await generateKey({
    type: 'ecc',
    curve: 'ed25519Legacy',
    userIDs: [{ name: 'Trunkline', email: SERVER_EMAIL }],
    subkeys: [],
    date: KEY_DATE,
  });
  return privateKey;
}

/** Signs the commits that the server makes, so that `git verify-commit` passes. */
export class Signer {
  private constructor(private readonly key: PrivateKey) {}

  static async fromKey(armoredKey: string): Promise<Signer> {
    return new Signer(await readPrivateKey({ armoredKey }));
  }

  get publicKey(): string {
    return this.key.toPublic().armor();
  }

  /** The same commit always gets the same signature, and so the same id. */
  async addSigned(drafts: Drafts, commit: Commit): Promise<Oid> {
    const signature: unknown = await sign({
      message: await createMessage({ binary: encodeCommit(commit) }),
      signingKeys: this.key,
      detached: true,
      date: new Date(Math.min(commit.committer.seconds * 1000, Date.now())),
      config: { nonDeterministicSignaturesViaNotation: false },
    });
    return drafts.add('commit', encodeCommit(commit, String(signature)));
  }
}
