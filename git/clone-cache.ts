import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { open, rename, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, isDiskFull } from '../runtime/files';
import type { GitResult } from './process';
import { describeFile } from './storage/inventory';

/** Git makes a smaller answer about as quickly as it starts. */
const LEAST_BYTES = 256 * 1024;
const MOST_ANSWERS = 256;
/** How long a clone waits for an identical one that git is still answering. */
const PATIENCE_MS = 10_000;
const READ_BYTES = 512 * 1024;

export type Exit = Omit<GitResult, 'stdout'>;

/** Is given each piece of an answer, in order. */
export type Copy = (chunk: Buffer) => Promise<void>;

/**
 * Git's recent answers to clones, a file each, shared by all gateways. A key covers the request and every ref, so a
 * kept answer is never outdated. The files may be deleted at any time.
 */
export class CloneCache {
  private readonly making = new Map<string, Promise<unknown>>();

  constructor(
    readonly directory: string,
    private readonly mostBytes: number,
    /** How many more bytes the disk can spare. */
    private readonly room: () => number,
  ) {}

  /** Whether this answer is kept, or git is making it. */
  has(key: string): boolean {
    return this.making.has(key) || existsSync(join(this.directory, key));
  }

  /** Sends the kept answer, and leaves `output` open. False if there is none. It throws if the client hangs up. */
  async send(key: string, output: Writable): Promise<boolean> {
    const making = this.making.get(key);
    if (making) await Promise.race([making, sleep(PATIENCE_MS, undefined, { ref: false })]);
    const file = await open(join(this.directory, key)).catch((error: unknown) => {
      if (!hasCode(error, 'ENOENT')) throw error;
    });
    if (!file) return false;
    try {
      await file.utimes(new Date(), new Date());
      await sendFile(file, output);
      return true;
    } finally {
      await file.close();
    }
  }

  /** Keeps what `answer` copies, if git succeeds and there is room. */
  keep(key: string, answer: (copy?: Copy) => Promise<Exit>): Promise<Exit> {
    if (this.making.has(key)) return answer();
    const work = this.record(key, answer).finally(() => this.making.delete(key));
    this.making.set(
      key,
      work.catch(() => undefined),
    );
    return work;
  }

  clear(): void {
    rmSync(this.directory, { recursive: true, force: true });
  }

  private async record(key: string, answer: (copy: Copy) => Promise<Exit>): Promise<Exit> {
    const draft = join(this.directory, `draft-${randomUUID()}`);
    const held: Buffer[] = [];
    const copied: { bytes: number; isLost: boolean; file?: FileHandle } = { bytes: 0, isLost: false };
    const giveUp = (error: unknown): void => {
      if (!isDiskFull(error) && !hasCode(error, 'ENOENT')) throw error;
      copied.isLost = true;
    };
    const flush = async (): Promise<void> => {
      const piece = Buffer.concat(held.splice(0));
      copied.isLost ||= copied.bytes > Math.min(this.mostBytes, this.room());
      if (!copied.isLost) await copied.file?.appendFile(piece);
    };
    const begin = async (): Promise<void> => {
      mkdirSync(this.directory, { recursive: true });
      copied.file = await open(draft, 'w', 0o600);
    };
    try {
      // Before git starts, so that `clear` also does away with an answer that git is still making.
      await begin().catch(giveUp);
      const exit = await answer(async (chunk) => {
        held.push(chunk);
        const before = Math.floor(copied.bytes / LEAST_BYTES);
        if (Math.floor((copied.bytes += chunk.length) / LEAST_BYTES) > before) await flush().catch(giveUp);
      });
      if (exit.exitCode !== 0 || !copied.file || copied.bytes < LEAST_BYTES) return exit;
      await flush().catch(giveUp);
      if (!copied.isLost) await this.install(copied.file, draft, key).catch(giveUp);
      return exit;
    } finally {
      await copied.file?.close();
      rmSync(draft, { force: true });
    }
  }

  /** The sync keeps a power cut from leaving half an answer under its key. The least recently used answers make way. */
  private async install(file: FileHandle, draft: string, key: string): Promise<void> {
    await file.datasync();
    await rename(draft, join(this.directory, key));
    const files = readdirSync(this.directory).flatMap((name) => describeFile(join(this.directory, name)) ?? []);
    let bytes = 0;
    for (const [index, kept] of files.sort((a, b) => b.writtenAt - a.writtenAt).entries()) {
      if ((bytes += kept.bytes) > this.mostBytes || index >= MOST_ANSWERS) rmSync(kept.path, { force: true });
    }
  }
}

/** Through one buffer. A stream would take new memory for each piece, which costs more than sending it. */
async function sendFile(file: FileHandle, output: Writable): Promise<void> {
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  const hungUp = finished(output, { readable: false });
  hungUp.catch(() => undefined);
  for (let bytes; (bytes = (await file.read(buffer, 0, READ_BYTES)).bytesRead) > 0;) {
    const piece = buffer.subarray(0, bytes);
    await Promise.race([hungUp, new Promise((written) => output.write(piece, written))]);
  }
}
