import { createCipheriv, createHash, type Cipher } from 'node:crypto';

/** The same seed gives the same choices. It is a cipher's key stream, and so also a fast source of bytes. */
export class Random {
  private readonly stream: Cipher;

  constructor(readonly seed: string | number) {
    this.stream = createCipheriv('aes-256-ctr', createHash('sha256').update(String(seed)).digest(), Buffer.alloc(16));
  }

  /** A source of its own for one of several loops, so that their timing cannot change its choices. */
  fork(name: string | number): Random {
    return new Random(`${this.seed}/${name}`);
  }

  bytes(count: number): Buffer {
    return this.stream.update(Buffer.alloc(count));
  }

  /** At least 0 and under 1. */
  fraction(): number {
    return this.bytes(6).readUIntBE(0, 6) / 2 ** 48;
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }
}
