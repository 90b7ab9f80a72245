import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { open, rm, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { isDiskFull } from '../runtime/files';
import type { Turns } from '../runtime/turns';
import type { Copy } from './clone-cache';
import type { GitResult, Started } from './process';
import type { ObjectStore } from './store';

/** How far a reader may fall behind before the rest goes to disk. */
const HELD_BYTES = 256 * 1024;
const READ_BYTES = 128 * 1024;
/** Room on the disk is claimed in steps of this size. */
const STEP_BYTES = 1024 * 1024;

/** What all the spools of this process have claimed. */
let claimedBytes = 0;

/** Passes git's output to a client at git's pace: what the client is not ready for waits in a file. */
export class Spool {
  /** Fires if the client hangs up. */
  private readonly gone: AbortSignal;
  private file?: FileHandle;
  private claimed = 0;
  private written = 0;
  private sent = 0;
  private sending: Promise<void> = Promise.resolve();

  private constructor(
    private readonly store: ObjectStore,
    private readonly output: Writable,
  ) {
    const gone = new AbortController();
    if (output.destroyed) gone.abort('closed');
    else output.once('close', () => gone.abort('closed'));
    this.gone = gone.signal;
  }

  /** Runs `work` in its turn, which ends with it. Then waits for the client to take the rest, and leaves `output` open. */
  static async serve<T>(
    store: ObjectStore,
    lane: Turns,
    output: Writable,
    work: (spool: Spool) => Promise<T>,
  ): Promise<T> {
    const spool = new Spool(store, output);
    try {
      return await lane.run(() => work(spool), { signal: spool.gone });
    } finally {
      await spool.sending;
      claimedBytes -= spool.claimed;
      await spool.file?.close();
    }
  }

  /** Takes all that the process prints. If the client hangs up, it ends the process and throws. */
  async takeFrom({ child, exited }: Started, copy?: Copy): Promise<Omit<GitResult, 'stdout'>> {
    // The whole group, since pack-objects would work on until it next wrote.
    const kill = (): void => {
      if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) process.kill(-child.pid);
    };
    this.gone.addEventListener('abort', kill);
    try {
      for await (const chunk of child.stdout) await Promise.all([this.pass(chunk as Buffer), copy?.(chunk as Buffer)]);
      const result = await exited;
      this.gone.throwIfAborted();
      return result;
    } catch (error) {
      kill();
      await exited;
      throw error;
    } finally {
      this.gone.removeEventListener('abort', kill);
    }
  }

  private async pass(chunk: Buffer): Promise<void> {
    this.gone.throwIfAborted();
    if (this.sent === this.written && this.output.writableLength < HELD_BYTES) return void this.output.write(chunk);
    if (await this.keep(chunk)) return;
    // With no room on the disk, git has to wait for the client after all.
    await this.sending;
    await this.drained();
    this.output.write(chunk);
  }

  /** False if the disk has no room for it. */
  private async keep(chunk: Buffer): Promise<boolean> {
    if (this.written + chunk.length > this.claimed && !this.claimMore()) return false;
    try {
      const file = (this.file ??= await this.openFile());
      // A write that fills the disk is cut short with no error.
      if ((await file.write(chunk, 0, chunk.length, this.written)).bytesWritten < chunk.length) return false;
      const isIdle = this.sent === this.written;
      this.written += chunk.length;
      if (isIdle) this.sending = this.send(file).catch((error: Error) => void this.output.destroy(error));
      return true;
    } catch (error) {
      if (isDiskFull(error)) return false;
      throw error;
    }
  }

  /** Spools take at most half of the room that pushes may use. */
  private claimMore(): boolean {
    if (claimedBytes + STEP_BYTES > this.store.freeBytes() - this.store.settings.limits.freeDiskBytes) return false;
    claimedBytes += STEP_BYTES;
    this.claimed += STEP_BYTES;
    return true;
  }

  /** It has no name, so not even a crash leaves it behind. */
  private async openFile(): Promise<FileHandle> {
    const path = join(this.store.scratchDir, randomUUID());
    const file = await open(path, 'w+', 0o600);
    await rm(path);
    return file;
  }

  private async send(file: FileHandle): Promise<void> {
    while (this.sent < this.written) {
      await this.drained();
      const buffer = Buffer.allocUnsafe(Math.min(READ_BYTES, this.written - this.sent));
      const { bytesRead } = await file.read(buffer, 0, buffer.length, this.sent);
      this.output.write(buffer.subarray(0, bytesRead));
      this.sent += bytesRead;
    }
  }

  private async drained(): Promise<void> {
    this.gone.throwIfAborted();
    if (this.output.writableNeedDrain) await once(this.output, 'drain', { signal: this.gone });
  }
}
