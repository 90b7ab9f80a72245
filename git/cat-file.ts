import { isOid, type Oid } from '../core/oid';
import { collectGarbage, LARGE_BYTES } from '../runtime/garbage';
import { ByteReader } from './byte-reader';
import type { GitObject, ObjectType } from './object';
import { GitError, startGit, type Started } from './process';

export interface ObjectInfo {
  type: ObjectType;
  size: number;
}

/** A large tree is copied in pieces, so that it is never in memory twice. */
const PIECE_BYTES = 256 * 1024;

/** One long-lived `git cat-file`. Requests are written at once and answered in order. */
export class CatFile {
  /** False once the process has failed or been told to end. */
  usable = true;
  private readonly git: Started;
  private readonly output: ByteReader;
  private lastAnswer: Promise<unknown> = Promise.resolve();

  constructor(gitDir: string, env?: Record<string, string>) {
    this.git = startGit(['cat-file', '--batch-command'], { gitDir, env });
    this.output = new ByteReader(this.git.child.stdout);
    void this.git.exited.then(() => (this.usable = false));
  }

  info(id: Oid): Promise<ObjectInfo | undefined> {
    return this.ask('info', id, () => this.readInfo());
  }

  contents(id: Oid): Promise<GitObject | undefined> {
    return this.ask('contents', id, async () => {
      const info = await this.readInfo();
      if (!info) return undefined;
      // A copy, so that a cached object does not keep the whole chunk it came in.
      const body = Buffer.allocUnsafeSlow(info.size);
      for (let filled = 0; filled <= info.size; filled += PIECE_BYTES) {
        if (info.size >= LARGE_BYTES && filled % LARGE_BYTES === 0) collectGarbage();
        (await this.output.read(Math.min(PIECE_BYTES, info.size + 1 - filled))).copy(body, filled);
      }
      return { type: info.type, body };
    });
  }

  /** Ends the process once it has answered what it was asked. */
  close(): void {
    this.usable = false;
    void this.lastAnswer.then(() => this.git.child.stdin.end());
  }

  private ask<T>(command: string, id: Oid, readAnswer: () => Promise<T>): Promise<T> {
    if (!isOid(id)) return Promise.reject(new Error('not an object id'));
    const { stdin } = this.git.child;
    // Requests that are made together go in one write.
    stdin.cork();
    stdin.write(`${command} ${id}\n`);
    process.nextTick(() => stdin.uncork());
    const answer = this.lastAnswer.then(readAnswer).catch(async () => {
      this.usable = false;
      this.git.child.kill();
      throw new GitError(`cat-file ${id}`, await this.git.exited);
    });
    // It must not keep the answer, which may be large.
    this.lastAnswer = Promise.allSettled([answer]).then(() => undefined);
    return answer;
  }

  private async readInfo(): Promise<ObjectInfo | undefined> {
    const [, type, size] = (await this.output.readLine()).split(' ');
    return size === undefined ? undefined : { type: type as ObjectType, size: Number(size) };
  }
}
