import { createHash, createPrivateKey, sign, type KeyObject } from 'node:crypto';
import { armor, enums, generateKey, readPrivateKey, type PrivateKey, type SecretKeyPacket } from 'openpgp';
import type { Commit } from '../core/commit';
import type { Oid } from '../core/oid';
import { SERVER_EMAIL } from '../core/provenance';
import { breathe } from '../runtime/breathe';
import { encodeCommit } from './commit';
import type { Drafts } from './object';

/** A verifier refuses a signature older than its key, so the key is dated before any host's idea of now. */
const KEY_DATE = new Date('2020-01-01T00:00:00Z');
/** What comes before the 32 bytes of an Ed25519 key in PKCS #8. */
const PKCS8_ED25519 = Buffer.from('302e020100300506032b657004220420', 'hex');
const VERSION = 4;
const PACKET = 0xc0;
const SUBPACKET = { creationTime: 2, keyId: 16, fingerprint: 33 };
const CRITICAL = 0x80;
const KEY_ID_BYTES = 8;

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
  private readonly secret: KeyObject;
  private readonly fingerprint: Buffer;

  private constructor(private readonly key: PrivateKey) {
    const { seed } = (key.keyPacket as SecretKeyPacket).privateParams as { seed: Uint8Array };
    this.secret = createPrivateKey({ key: Buffer.concat([PKCS8_ED25519, seed]), format: 'der', type: 'pkcs8' });
    this.fingerprint = Buffer.from(key.getFingerprint(), 'hex');
  }

  static async fromKey(armoredKey: string): Promise<Signer> {
    return new Signer(await readPrivateKey({ armoredKey }));
  }

  get publicKey(): string {
    return this.key.toPublic().armor();
  }

  /** The same commit always gets the same signature, and so the same id. */
  async addSigned(drafts: Drafts, commit: Commit): Promise<Oid> {
    await breathe();
    const seconds = Math.min(commit.committer.seconds, Math.floor(Date.now() / 1000));
    const packet = this.signaturePacket(encodeCommit(commit), seconds);
    const signature = armor(enums.armor.signature, packet, undefined, undefined, undefined, true);
    return drafts.add('commit', encodeCommit(commit, signature));
  }

  /**
   * A version 4 signature (RFC 9580, section 5.2.3), byte for byte as the library's `sign` makes it. That checks and
   * imports the key at every call, which is too slow for a landing that signs a commit for each of a thousand views.
   */
  private signaturePacket(content: Buffer, seconds: number): Buffer {
    const subpackets = Buffer.concat([
      subpacket(CRITICAL | SUBPACKET.creationTime, bigEndian(seconds, 4)),
      subpacket(SUBPACKET.keyId, this.fingerprint.subarray(-KEY_ID_BYTES)),
      subpacket(SUBPACKET.fingerprint, Buffer.of(VERSION, ...this.fingerprint)),
    ]);
    const kinds = Buffer.of(VERSION, enums.signature.binary, enums.publicKey.eddsaLegacy, enums.hash.sha512);
    const hashed = Buffer.concat([kinds, bigEndian(subpackets.length, 2), subpackets]);
    const trailer = Buffer.of(VERSION, 0xff, ...bigEndian(hashed.length, 4));
    const digest = createHash('sha512').update(content).update(hashed).update(trailer).digest();
    const signed = sign(null, digest, this.secret);
    const numbers = [signed.subarray(0, 32), signed.subarray(32)].map(multiprecision);
    const noUnhashedSubpackets = bigEndian(0, 2);
    const body = Buffer.concat([hashed, noUnhashedSubpackets, digest.subarray(0, 2), ...numbers]);
    return Buffer.concat([Buffer.of(PACKET | enums.packet.signature, body.length), body]);
  }
}

function subpacket(type: number, content: Buffer): Buffer {
  return Buffer.of(content.length + 1, type, ...content);
}

function bigEndian(value: number, size: number): Buffer {
  const bytes = Buffer.alloc(size);
  bytes.writeUIntBE(value, 0, size);
  return bytes;
}

/** A number's length in bits, then its bytes with no leading zero. */
function multiprecision(number: Buffer): Buffer {
  const bytes = number.subarray(number.findIndex(Boolean));
  return Buffer.concat([bigEndian(bytes.length * 8 - Math.clz32(bytes.readUInt8() << 24), 2), bytes]);
}
