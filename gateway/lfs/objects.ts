import { z } from 'zod';
import type { LfsObject } from '../../core/lfs';
import { urlPathOf } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { REFUSALS } from '../../core/refusal-codes';
import { isLimited, type Reader } from '../../core/scopes';
import { placeLfs } from '../../db/scopes';
import { findPurged } from '../../db/secrets';
import { LFS_OID, LfsStore, wrongSize } from '../../git/lfs-store';
import { findUnreadable, findUnrecorded, lfsMissing, pointerOf } from '../../monorepo/scopes/lfs';
import { Problem } from '../problem';
import { closeSignal, readJson } from '../request';
import { messageFor, parsedLfs, requireWriter, type LfsCall } from './call';

/** git-lfs asks for 100 at a time. */
const LARGEST_BATCH = 1000;

const batchRequest = z.object({
  operation: z.enum(['download', 'upload']),
  objects: z.array(z.object({ oid: z.string().regex(LFS_OID, 'takes a SHA-256'), size: z.int().min(0) })),
  transfers: z
    .array(z.string())
    .refine((names) => names.includes('basic'), 'must offer basic')
    .nullish(),
});

/** What the LFS API has statuses of its own for: too many objects, and ids that are not SHA-256. */
const batchOutline = z.looseObject({ objects: z.array(z.unknown()), hash_algo: z.string().nullish() });
const foreignObjects = z.array(z.object({ oid: z.string(), size: z.number() }));

const BATCH_TOO_LARGE = refusal(
  'BODY_TOO_LARGE',
  `The batch has too many objects: the limit is ${LARGEST_BATCH}.`,
  'Ask for fewer at a time: git config lfs.transfer.batchSize 100',
);
const OTHER_HASH = refusal('INVALID_REQUEST', 'LFS objects are named by sha256 here.', 'Give that as hash_algo.');

const uploadQuery = z.object({
  size: z
    .string()
    .regex(/^\d{1,15}$/, 'takes a number of bytes')
    .transform(Number),
});

/** Those of these objects that a limited token is to take for absent. An upload is not worth a walk through history. */
async function hiddenAmong(
  { repo, ctx, directory }: LfsCall,
  reader: Reader,
  operation: 'download' | 'upload',
  objects: LfsObject[],
): Promise<Set<string>> {
  if (!isLimited(reader)) return new Set();
  const viewpoint = { ...repo, reader, path: directory, signal: closeSignal(ctx) };
  const find = operation === 'upload' ? findUnrecorded : findUnreadable;
  return new Set((await find(viewpoint, objects.map(pointerOf))).map(({ oid }) => oid));
}

/** One object's error. Git LFS's API has exceptions to the catalogue: 409 for another hash, 422 for a wrong size. */
function error(reason: Refusal, code = REFUSALS[reason.code].status): object {
  return { error: { code, message: messageFor(reason) } };
}

/** Says where to send or get each object. One that the server holds already needs no upload. */
export async function batch(call: LfsCall): Promise<object> {
  const { ctx, repo, auth, directory } = call;
  const reader = await auth.requireAt(ctx, 'read', directory);
  const outline = parsedLfs(batchOutline, await readJson(call, ctx));
  if (outline.objects.length > LARGEST_BATCH) throw new Problem(BATCH_TOO_LARGE);
  if ((outline.hash_algo ?? 'sha256') !== 'sha256') {
    return batchOf(parsedLfs(foreignObjects, outline.objects).map((one) => ({ ...one, ...error(OTHER_HASH, 409) })));
  }
  const { operation, objects } = parsedLfs(batchRequest, outline);
  if (operation === 'upload') await requireWriter(call);
  const hidden = await hiddenAmong(call, reader, operation, objects);

  const store = new LfsStore(repo.store);
  const scheme = /^https\b/i.test(ctx.get('X-Forwarded-Proto')) ? 'https' : 'http';
  const base = `${scheme}://${ctx.get('Host')}${urlPathOf(directory)}/info/lfs/objects`;
  const authorization = ctx.get('Authorization');
  const action = (tail: string): object => ({
    authenticated: true,
    actions: {
      [operation]: { href: `${base}/${tail}`, header: authorization ? { Authorization: authorization } : {} },
    },
  });

  async function answer({ oid, size }: LfsObject): Promise<object> {
    const stored = hidden.has(oid) ? undefined : await store.sizeOf(oid);
    if (operation === 'download' && stored === undefined) return error(lfsMissing(oid));
    if (operation === 'download') return stored === size ? action(oid) : error(wrongSize({ oid, size }), 422);
    if (stored === size) return {};
    const refused = store.judgeSize(size);
    return refused ? error(refused) : action(`${oid}?size=${size}`);
  }
  return batchOf(await Promise.all(objects.map(async (object) => ({ ...object, ...(await answer(object)) }))));
}

function batchOf(objects: object[]): object {
  return { transfer: 'basic', objects, hash_algo: 'sha256' };
}

export async function upload(call: LfsCall): Promise<object> {
  const { ctx, repo, id: oid } = call;
  const requester = await requireWriter(call);
  const { size } = parsedLfs(uploadQuery, ctx.query);
  const store = new LfsStore(repo.store);
  // The request must outlive a read that stops early, or the client would get no answer.
  const content = ctx.req.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>;
  const refused = store.judgeSize(size) ?? (await store.write({ oid, size }, content));
  ctx.req.resume();
  if (refused) throw new Problem(refused);
  // An old clone uploads what was purged before it pushes. Refusing that would keep it from the push's advice.
  if ((await findPurged(repo.db, [oid])).length > 0) await store.delete(oid);
  else if (isLimited(requester)) await placeLfs(repo.db, call.directory, [oid]);
  return { oid, size };
}

export async function download(call: LfsCall): Promise<undefined> {
  const { ctx, repo, auth, directory, id: oid } = call;
  const reader = await auth.requireAt(ctx, 'read', directory);
  const store = new LfsStore(repo.store);
  const size = await store.sizeOf(oid);
  const isHidden = (await hiddenAmong(call, reader, 'download', [{ oid, size: size ?? 0 }])).has(oid);
  if (size === undefined || isHidden) throw new Problem(lfsMissing(oid));
  // git-lfs resumes with one range. HTTP lets a server ignore any other kind.
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(ctx.get('Range')) ?? [];
  const [start, end] = [Number(first), Math.min(Number(last || Infinity), size - 1)];
  const range = start <= end ? { start, end } : undefined;
  ctx.status = range ? 206 : 200;
  if (range) ctx.set('Content-Range', `bytes ${start}-${end}/${size}`);
  ctx.set({
    'Accept-Ranges': 'bytes',
    'Content-Disposition': 'attachment',
    'Content-Type': 'application/octet-stream',
  });
  ctx.body = store.read(oid, range);
  ctx.length = range ? end - start + 1 : size;
  return undefined;
}
