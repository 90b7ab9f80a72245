import { ID_BYTES, type Oid } from '../../core/oid';
import { cannotPurge, REMOVED, type Leak } from '../../core/purge';
import { RefusedError } from '../../core/refusal';
import { printable } from '../../core/text';
import { breathe } from '../../runtime/breathe';
import { CatFile } from '../cat-file';
import { parseCommit } from '../commit';
import { Drafts, type GitObject, type ObjectType } from '../object';
import type { Signer } from '../signing';
import { DamageError } from '../storage/pack-index';
import type { Lines } from '../storage/stream';
import type { ObjectStore } from '../store';
import { encodeTree, entriesOf, kindOf } from '../tree';
import { LargeFiles } from './large-files';
import { searchObjects, sortByType } from './search';
import { namedBy, rewriteText } from './text';

export interface Replacement {
  type: ObjectType;
  newId: Oid;
}

export interface RewriteOrder {
  leak: Leak;
  /** A blob whose whole content goes. */
  blob?: Oid;
  /** Works out the new ids, and stores nothing. */
  dryRun: boolean;
  signal: AbortSignal;
  progress(text: string): void;
}

const TREES_AT_ONCE = 16;
const MOST_DRAFT_BYTES = 4 * 1024 * 1024;
const MOST_FILE_NAMES = 20;
const DIRECTORY = /^0*40000$/;

/**
 * Makes a clean copy of each object that holds the leak, and of each that names such an object. It never asks what is
 * reachable, so it misses no kind of ref, and no garbage. The same object always gets the same copy.
 */
export class Rewriter {
  readonly replaced = new Map<Oid, Replacement>();
  readonly largeFiles: LargeFiles;
  readonly fileNames = new Set<string>();
  /** Whether the text was in a file's name. */
  hasRenamed = false;
  /** Its own reader, so that millions of reads neither hold up requests nor push their objects out of the cache. */
  private readonly reader: CatFile;
  private readonly judgedTrees = new Set<Oid>();
  private readonly treesAtWork = new Map<Oid, Promise<void>>();
  private drafts: Drafts;
  private draftBytes = 0;

  constructor(
    private readonly store: ObjectStore,
    private readonly signer: Signer,
    private readonly order: RewriteOrder,
  ) {
    this.reader = new CatFile(store.gitDir);
    this.drafts = new Drafts(store);
    this.largeFiles = new LargeFiles(store, order);
  }

  readonly newIdOf = (id: Oid): Oid => {
    const found = this.replaced.get(id);
    return found ? this.newIdOf(found.newId) : id;
  };

  /** Goes through more objects. Whatever they name must be among them, or have been gone through before. */
  async take(ids: Lines): Promise<void> {
    const sorted = await sortByType({ gitDir: this.store.gitDir, signal: this.order.signal }, ids);
    await this.takeBlobs(sorted.blob);
    for (let start = 0; start < sorted.tree.length; start += TREES_AT_ONCE) {
      await Promise.all(sorted.tree.slice(start, start + TREES_AT_ONCE).flatMap((id) => this.judgeTree(id) ?? []));
      await this.step(`searched ${start} of ${sorted.tree.length} directories`);
    }
    const due = await this.findDue([...sorted.commit, ...sorted.tag]);
    for (const id of due) await this.rewriteCommit(id, due);
    await this.flush();
  }

  close(): void {
    this.reader.close();
  }

  private async takeBlobs(ids: Oid[]): Promise<void> {
    const { leak, blob, signal } = this.order;
    const { largeFiles } = this;
    const isHere = blob !== undefined && ids.includes(blob);
    // An LFS object is uploaded before its pointer is pushed, so this finds all that these blobs point at.
    if (blob === undefined) await largeFiles.search();
    else if (isHere) await largeFiles.takeWhole((await this.read(blob)).body);
    if (blob === undefined || largeFiles.replaced.size > 0) {
      let count = 0;
      for await (const { id, holdsLeak, start } of searchObjects({ gitDir: this.store.gitDir, signal }, ids, leak)) {
        const clean = largeFiles.repoint(start) ?? (holdsLeak && leak.removeFromBytes((await this.read(id)).body));
        if (clean) await this.replace(id, 'blob', clean);
        await this.step(`searched ${++count} of ${ids.length} files`);
      }
    }
    if (isHere && !this.replaced.has(blob)) await this.replace(blob, 'blob', Buffer.from(`${REMOVED}\n`));
  }

  /** Undefined if it has been judged already. */
  private judgeTree(id: Oid): Promise<void> | undefined {
    if (this.judgedTrees.has(id) || this.replaced.has(id)) return undefined;
    const work =
      this.treesAtWork.get(id) ??
      this.rewriteTree(id).then(() => {
        this.judgedTrees.add(id);
        this.treesAtWork.delete(id);
      });
    this.treesAtWork.set(id, work);
    return work;
  }

  private async rewriteTree(id: Oid): Promise<void> {
    const { leak } = this.order;
    const object = await this.reader.contents(id);
    // Garbage may name what is gone.
    if (object?.type !== 'tree') return;
    const { body } = object;
    await breathe();
    let isDue = leak.isIn(body);
    for (let start = 0, nul; (nul = body.indexOf(0, start)) >= 0; start = nul + 1 + ID_BYTES) {
      const child = body.toString('hex', nul + 1, nul + 1 + ID_BYTES);
      const mayBeTree = body[start] !== 0x31 && !this.judgedTrees.has(child);
      if (mayBeTree && DIRECTORY.test(body.toString('latin1', start, body.indexOf(' ', start))))
        await this.judgeTree(child);
      isDue ||= this.replaced.has(child);
    }
    if (isDue) await this.replace(id, 'tree', this.cleanTree(body));
  }

  private cleanTree(body: Buffer): Buffer {
    const entries = entriesOf(body.toString('latin1'));
    const names = new Set(entries.map(({ name }) => name));
    for (const entry of entries) {
      let name = this.order.leak.removeFrom(entry.name);
      if (name !== entry.name) {
        while (names.has(name)) name += '*';
        names.add((entry.name = name));
        this.hasRenamed = true;
      }
      const isFile = this.replaced.get(entry.id)?.type === 'blob';
      if (isFile && this.fileNames.size < MOST_FILE_NAMES) this.fileNames.add(printable(name));
      if (kindOf(entry) !== 'submodule') entry.id = this.newIdOf(entry.id);
    }
    return Buffer.from(encodeTree(entries), 'latin1');
  }

  /** The commits and tags that hold the leak or name what is replaced, and all that follow from those. */
  private async findDue(ids: Oid[]): Promise<Set<Oid>> {
    const { leak, signal } = this.order;
    const due = new Set<Oid>();
    const followers = new Map<Oid, Oid[]>();
    let count = 0;
    for await (const { id, holdsLeak, start, size } of searchObjects(
      { gitDir: this.store.gitDir, signal },
      ids,
      leak,
    )) {
      const named = namedBy(start.length === size ? start : (await this.read(id)).body);
      if (holdsLeak || named.some((other) => this.replaced.has(other))) due.add(id);
      else for (const other of named) if (!followers.get(other)?.push(id)) followers.set(other, [id]);
      await this.step(`searched ${++count} of ${ids.length} commits`);
    }
    for (const id of due) for (const follower of followers.get(id) ?? []) due.add(follower);
    return due;
  }

  /** It rewrites what the commit names first. Each call awaits before it goes deeper, so no history is too long. */
  private async rewriteCommit(id: Oid, due: Set<Oid>): Promise<void> {
    if (this.replaced.has(id)) return;
    const named = namedBy((await this.read(id)).body).filter((other) => due.has(other));
    for (const other of named) await this.rewriteCommit(other, due);
    const { type, body } = await this.read(id);
    let clean = rewriteText(body, this.order.leak, this.newIdOf);
    // Only this server's key gives the same id again, so nobody can have it sign a commit of theirs.
    const signing = new Drafts(this.store);
    if (
      type === 'commit' &&
      body.includes('\ngpgsig ') &&
      (await this.signer.addSigned(signing, parseCommit(body))) === id
    ) {
      clean = signing.objects.get(await this.signer.addSigned(signing, parseCommit(clean)))?.body ?? clean;
    }
    await this.replace(id, type, clean);
    await this.step(`rewrote ${this.replaced.size} objects`);
  }

  private async replace(id: Oid, type: ObjectType, body: Buffer): Promise<void> {
    if (this.order.leak.isIn(body)) throw new RefusedError(cannotPurge(`an id, a date, or ${REMOVED} itself`));
    const newId = this.drafts.add(type, body);
    if (newId !== id) this.replaced.set(id, { type, newId });
    if ((this.draftBytes += body.length) >= MOST_DRAFT_BYTES) await this.flush();
  }

  private async flush(): Promise<void> {
    const { drafts } = this;
    [this.drafts, this.draftBytes] = [new Drafts(this.store), 0];
    if (!this.order.dryRun) await this.store.write(drafts);
  }

  private async read(id: Oid): Promise<GitObject> {
    const object = await this.reader.contents(id);
    if (!object) throw new DamageError(`object ${id} cannot be read`);
    return object;
  }

  private async step(progress: string): Promise<void> {
    this.order.signal.throwIfAborted();
    this.order.progress(progress);
    await breathe();
  }
}
