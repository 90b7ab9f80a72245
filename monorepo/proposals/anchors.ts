import type { Oid } from '../../core/oid';
import { childOf, isBelow, namesOf, type RepoPath } from '../../core/paths';
import { excerpt, followLine, hunksOf, type Anchor, type Spot } from '../../core/proposals/comments';
import type { Span } from '../../core/proposals/reviews';
import { invalidRequest, type Refusal } from '../../core/refusal';
import { counted, fromBytes, type ByteString } from '../../core/text';
import type { ObjectStore } from '../../git/store';
import { kindOf } from '../../git/tree';
import { entryAt } from '../../git/tree-paths';
import { treeOf } from './compare';

/** A larger file takes comments only as a whole. */
const LARGEST_TEXT_BYTES = 4 * 1024 * 1024;

/** The object at a file's place in a commit of this directory. */
async function fileIn(
  store: ObjectStore,
  path: RepoPath,
  commit: Oid | null,
  file: RepoPath,
): Promise<Oid | undefined> {
  if (!isBelow(path, file)) return undefined;
  const entry = await entryAt(store, await treeOf(store, commit), namesOf(file, path));
  return entry && kindOf(entry) !== 'tree' ? entry.id : undefined;
}

async function areSmallBlobs(store: ObjectStore, ids: Oid[]): Promise<boolean> {
  return (await store.info(ids)).every((info) => info?.type === 'blob' && info.size <= LARGEST_TEXT_BYTES);
}

/** Checks that a revision has this file and line, and notes what is there. */
export async function anchorAt(
  store: ObjectStore,
  path: RepoPath,
  { base, head }: Span,
  { file, line }: Spot,
): Promise<Anchor | Refusal> {
  const blob = await fileIn(store, path, head, file);
  if (!blob && !(await fileIn(store, path, base, file))) {
    return invalidRequest(
      `file: the proposal has no file ${file}.`,
      `Name it from the root, as in ${childOf(path, 'FILE')}.`,
    );
  }
  if (line === undefined) return { file, blob };
  const noLine = (why: string): Refusal =>
    invalidRequest(`line: ${file} ${why}.`, 'Count lines as the head has them, or leave the line out.');
  if (!blob) return noLine('is deleted by the proposal');
  const body = (await areSmallBlobs(store, [blob])) ? (await store.read(blob))?.body : undefined;
  if (!body || body.includes(0)) return noLine('is binary, or over 4 MiB');
  const lines = body.toString().split('\n');
  if (lines.at(-1) === '') lines.pop();
  const text = lines[line - 1];
  return text === undefined
    ? noLine(`has ${counted(lines.length, 'line')}`)
    : { file, line, blob, quote: excerpt(text) };
}

/** Finds anchors again in one head. It starts git once for each pair of versions that it has to compare. */
export class AnchorFinder {
  private readonly printed = new Map<string, Promise<ByteString>>();

  constructor(
    private readonly store: ObjectStore,
    private readonly path: RepoPath,
    private readonly head: Oid,
  ) {}

  /** Undefined if the line was changed, or the file has gone, or GC has taken what it would take to tell. */
  async find({ file: formerFile, line, blob: formerBlob }: Anchor, formerHead: Oid): Promise<Spot | undefined> {
    const { store, path, head } = this;
    if (!formerBlob) return { file: formerFile };
    if ((await store.info([head])).includes(undefined)) return undefined;
    const file = (await fileIn(store, path, head, formerFile))
      ? formerFile
      : await this.renamed(formerFile, formerHead);
    const blob = file && (await fileIn(store, path, head, file));
    if (!file || !blob) return undefined;
    if (line === undefined || blob === formerBlob) return { file, line };
    if (!(await areSmallBlobs(store, [formerBlob, blob]))) return undefined;
    const patch = await this.git('diff', '--unified=0', '--text', '--ignore-space-at-eol', formerBlob, blob);
    const moved = followLine(line, hunksOf(patch));
    return moved === undefined ? undefined : { file, line: moved };
  }

  private async renamed(file: RepoPath, formerHead: Oid): Promise<RepoPath | undefined> {
    if ((await this.store.info([formerHead])).includes(undefined)) return undefined;
    const flags = ['-r', '-z', '--find-renames', '--diff-filter=R', '--name-status'];
    // Each rename is three fields: its score, the old name and the new.
    const fields = (await this.git('diff-tree', ...flags, formerHead, this.head)).split('\0');
    const former = namesOf(file, this.path).join('/');
    const name = fields.find((_, index) => index % 3 === 2 && fields[index - 1] === former);
    return name === undefined ? undefined : childOf(this.path, fromBytes(name));
  }

  private git(...args: string[]): Promise<ByteString> {
    const output = this.printed.get(args.join()) ?? this.store.git(args).then((bytes) => bytes.toString('latin1'));
    this.printed.set(args.join(), output);
    return output;
  }
}
