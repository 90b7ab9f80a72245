import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Oid } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import { linesLike, MOST_COUNTED, replaceOnce, type Replacement } from '../../core/proposals/replace';
import { isRefusal, overLimit, refusal, type Refusal } from '../../core/refusal';
import { readBody } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { kindOf, type TreeEntry } from '../../git/tree';
import { entryAt } from '../../git/tree-paths';

/** What a request asks for one file. Paths are relative to the commit's directory. */
export interface FileRequest {
  path: RepoPath;
  /** With none of these three, it deletes a file or a directory. */
  content?: Buffer;
  edits?: Replacement[];
  from?: RepoPath;
  executable?: boolean;
}

/** What a path is to hold: new content, an entry that has moved there, both, or with neither nothing. */
export interface FileEdit extends Pick<FileRequest, 'path' | 'content' | 'executable'> {
  source?: TreeEntry;
}

export function invalidFile(path: string, problem: string): Refusal {
  return refusal('INVALID_FILE', `${path} ${problem}.`, 'See what the directory holds: GET /api/v1/tree');
}

/** Turns replacements and renames into whole contents and deletions. Each reads its file from `tree`. */
export async function resolveEdits(store: ObjectStore, tree: Oid, files: FileRequest[]): Promise<FileEdit[] | Refusal> {
  const find = (path: RepoPath): Promise<TreeEntry | undefined> => entryAt(store, tree, namesOf(path));
  const moved = new Set(files.flatMap(({ from }) => from ?? []));
  const written = new Set(files.flatMap(({ path, from, content }) => ((from ?? content) ? path : [])));
  const resolved: FileEdit[] = [...moved].filter((path) => !written.has(path)).map((path) => ({ path }));
  const { bodyBytes } = store.settings.limits;
  let editedBytes = 0;
  for (const { edits, from, ...file } of files) {
    if (!edits && !from) {
      resolved.push(file);
      continue;
    }
    const name = (from ?? file.path).slice(1);
    const source = await find(from ?? file.path);
    if (!source) return invalidFile(name, `cannot be ${from ? 'renamed' : 'edited'}, since it does not exist`);
    if (from && !moved.has(file.path) && (await find(file.path)))
      return invalidFile(file.path.slice(1), 'exists already');
    const isChanged = (edits ?? file.content ?? file.executable) !== undefined;
    if (isChanged && kindOf(source) !== 'file') return invalidFile(name, 'is not a plain file');
    if (edits && (editedBytes += (await store.info([source.id]))[0]?.size ?? 0) > bodyBytes) {
      const hint = 'Edit fewer files at once, or use a clone.';
      return overLimit('BODY_TOO_LARGE', 'The edited files have too many bytes', 'bodyBytes', bodyBytes, hint);
    }
    const content = edits ? await replaceAll(name, await readBody(store, source.id, 'blob'), edits) : file.content;
    if (isRefusal(content)) return content;
    resolved.push({ ...file, source, content });
  }
  return resolved;
}

async function replaceAll(name: string, content: Buffer, edits: Replacement[]): Promise<Buffer | Refusal> {
  let text = content.toString('latin1');
  for (const [index, edit] of edits.entries()) {
    const found = replaceOnce(text, edit);
    if (typeof found === 'number') return mismatch(name, index, found, linesLike(text, edit.old));
    text = found;
    await nextTurn();
  }
  return Buffer.from(text, 'latin1');
}

function mismatch(name: string, index: number, count: number, lines: number[]): Refusal {
  const times = `${count === MOST_COUNTED ? 'at least ' : ''}${count} times`;
  const after = index > 0 ? ', after the edits before it' : '';
  const where = `line${lines.length > 1 ? 's' : ''} ${lines.join(', ')}`;
  const clue = count === 0 ? ` With other spaces or tabs, it is at ${where}.` : ` See ${where}.`;
  return refusal(
    'EDIT_MISMATCH',
    `The old text of edit ${index + 1} occurs ${times} in ${name}${after}, and must occur once.${lines.length > 0 ? clue : ''}`,
    count === 0
      ? 'Read the file again, copy the text exactly, and give the commit that you read as base.'
      : 'Add the lines around it to old and new.',
  );
}
