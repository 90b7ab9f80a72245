import type { Answer, Item, Shape } from '../../core/api';
import { pageOf } from '../../core/api/contract';
import { LONGEST_MESSAGE_BYTES } from '../../core/api/reads';
import { decode, isoDate, subjectOf, type Signature, type StoredCommit } from '../../core/commit';
import { ZERO, type Oid } from '../../core/oid';
import { joinNames, readableFrom, showPath } from '../../core/reads';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { fromBytes, printable, type ByteString } from '../../core/text';
import { transaction } from '../../db/pool';
import { findFiles, readWatermark, type CommitLanding } from '../../db/reads';
import { run, sql } from '../../db/sql';
import { MissingObjectError } from '../../git/object';
import { entriesOf, kindOf, readTree } from '../../git/tree';
import type { Reading } from '../scopes/sight';
import { walkLog } from './log';
import { findEntry, locate, type FoundEntry, type Version } from './revision';

type PageAt = Pick<Shape<'GET /log', 'query', 'output'>, 'rev' | 'proposal' | 'cursor' | 'limit'>;

/** In characters. A page of long messages ends early, so that a few such pages cannot fill the server's memory. */
const LONGEST_LOG_PAGE = 2 * 1024 * 1024;

/** Up to this size a blob is read whole, which starts no process. */
export const SMALL_BLOB_BYTES = 256 * 1024;

export async function listDirectory(
  repo: Reading,
  names: ByteString[],
  { cursor, limit, ...version }: PageAt,
): Promise<Answer<'GET /tree'> | Refusal> {
  const [pinned, offset = 0] = cursor?.split('-') ?? [];
  const directory = await findEntry(repo, names, version, pinned);
  if (isRefusal(directory)) return directory;
  if (kindOf(directory) !== 'tree') {
    const message = `${printable(joinNames(names))} is a ${kindOf(directory)}, not a directory.`;
    return refusal('NOT_A_DIRECTORY', message, 'Read a file with GET /api/v1/blob.');
  }
  const { commit, id } = directory;
  const end = Number(offset) + limit;
  const entries = entriesOf(await readTree(directory.drafts ?? repo.store, id), Number(offset), end + 1);
  const page = entries.slice(0, limit);
  const blobs = page.filter((entry) => ['file', 'symlink'].includes(kindOf(entry)));
  const infos = await repo.store.info(blobs.map((blob) => blob.id));
  const sizes = new Map(blobs.map((entry, index) => [entry, infos[index]?.size]));
  const items = page.map((entry) => ({
    name: fromBytes(entry.name),
    ...showPath(joinNames([...names, entry.name])),
    type: kindOf(entry),
    mode: entry.mode.padStart(6, '0'),
    id: entry.id,
    size: sizes.get(entry),
  }));
  return { commit, id, items, next: entries.length > limit ? `${commit}-${end}` : null };
}

export async function findBlob(
  repo: Reading,
  names: ByteString[],
  version: Version,
  pinned?: Oid,
): Promise<(FoundEntry & { size: number }) | Refusal> {
  const entry = await findEntry(repo, names, version, pinned);
  if (isRefusal(entry)) return entry;
  const kind = kindOf(entry);
  if (kind === 'tree' || kind === 'submodule') {
    const message = `${printable(joinNames(names)) || '/'} is a ${kind === 'tree' ? 'directory' : kind}, not a file.`;
    return refusal('NOT_A_FILE', message, 'List a directory with GET /api/v1/tree.');
  }
  const [info] = await repo.store.info([entry.id]);
  if (!info) throw new MissingObjectError(entry.id, 'blob');
  return { ...entry, size: info.size };
}

export async function readLog(
  repo: Reading,
  names: ByteString[],
  { cursor, limit, ...version }: PageAt,
  signal: AbortSignal,
): Promise<Answer<'GET /log'> | Refusal> {
  const [pinned, ...passed] = cursor?.split('-') ?? [];
  const place = await locate(repo, names, version, pinned);
  if (isRefusal(place)) return place;
  const path = place.names.join('/');
  // Git reads the path from its standard input, by lines.
  if (/\n|\r$/.test(path)) {
    const message = 'The log of a path with a line break in it cannot be read.';
    return refusal('INVALID_PATH', message, 'Ask for the log of the directory above it.');
  }
  const { commit } = place;
  const items = [];
  let characters = 0;
  for await (const logged of walkLog(repo, place, passed, limit + 1, signal)) {
    if (items.length === limit || characters > LONGEST_LOG_PAGE) return { commit, items, next: logged.cursor };
    const item = describeCommit(logged.commit);
    items.push(item);
    characters += JSON.stringify(item).length;
  }
  return { commit, items, next: null };
}

export function personOf(commit: StoredCommit, signature: Signature): Item<'GET /log'>['author'] {
  const [name = '', email = ''] = decode(commit, signature.identity).split(/[<>]/);
  return { name: name.trim(), email, date: isoDate(signature) };
}

/** All null for a commit that no operation made a tip, such as one from imported history. */
export function landingOf(landings: CommitLanding[], id: Oid): Omit<CommitLanding, 'commit' | 'directory'> {
  const {
    operationId = null,
    requester = null,
    proposalId = null,
  } = landings.find(({ commit }) => commit === id) ?? {};
  return { operationId, requester, proposalId };
}

export function describeCommit(whole: StoredCommit): Item<'GET /log'> {
  const commit = { ...whole, message: whole.message.slice(0, LONGEST_MESSAGE_BYTES) };
  return {
    ...commit,
    author: personOf(commit, commit.author),
    committer: personOf(commit, commit.committer),
    subject: subjectOf(commit),
    message: decode(commit, commit.message),
    truncated: commit.message.length < whole.message.length,
  };
}

/** Reads a page of the file index and its watermark from one snapshot, so that the page is true of that commit. */
export async function searchFiles(
  { db, reader }: Reading,
  prefix: ByteString[],
  { blob, cursor, limit }: Shape<'GET /files', 'query', 'output'>,
): Promise<Answer<'GET /files'>> {
  const after = cursor === undefined ? undefined : Buffer.from(cursor, 'base64url');
  const searches = readableFrom(reader, prefix).map((names) => ({
    blob,
    prefix: joinNames(names),
    after,
    limit: limit + 1,
  }));
  const [, marks, found] = await transaction(db, (tx) =>
    Promise.all([
      run(tx, sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`),
      readWatermark(tx),
      Promise.all(searches.map((search) => findFiles(tx, search))),
    ]),
  );
  const rows = found.flat().sort((a, b) => a.key.compare(b.key));
  const veiled = { watermark: marks.watermark === marks.rootCommit ? ZERO : null, rootCommit: ZERO };
  const { items, next } = pageOf(rows, limit, ({ key }) => key.toString('base64url'));
  return {
    ...(isLimited(reader) ? veiled : marks),
    items: items.map((file) => ({ ...showPath(file.path.toString('latin1')), blob: file.blob })),
    next,
  };
}
