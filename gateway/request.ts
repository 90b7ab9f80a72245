import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { finished } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Context } from 'koa';
import type { z } from 'zod';
import { sumUpIssues } from '../core/issues';
import { parsePath, type RepoPath } from '../core/paths';
import { overLimit, refusal } from '../core/refusal';
import { reads } from '../core/scopes';
import { ByteReader } from '../git/byte-reader';
import { movedTo } from '../monorepo/views/redirects';
import { messageOf } from '../runtime/files';
import type { Limits } from '../runtime/settings';
import type { Gateway } from './auth';
import { badRequest, orProblem, Problem } from './problem';
import { keepTurn } from './turns';

/** A body up to this size is simply held in memory. */
const SMALL_BODY_BYTES = 256 * 1024;

function isGzipped({ headers }: Context): boolean {
  return /^(x-)?gzip$/i.test(headers['content-encoding'] ?? '');
}

/**
 * The request's body, inflated if it came gzipped. If the client garbles it or hangs up, this throws what `blame` makes
 * of the cause, so that it cannot be taken for a fault of the server's. Leaving early keeps the connection open.
 */
export async function* bodyChunks(ctx: Context, blame: (cause: string) => Error): AsyncGenerator<Buffer> {
  const { req } = ctx;
  // Not `pipeline`: on bad data that would destroy the socket, and the client would get no answer.
  const gunzip = isGzipped(ctx) ? req.pipe(createGunzip()) : undefined;
  if (gunzip) finished(req, (error) => error && gunzip.destroy(error));
  try {
    yield* (gunzip ?? req).iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>;
  } catch (error) {
    throw blame(messageOf(error));
  } finally {
    req.unpipe().resume();
  }
}

/** A large body goes to disk as it arrives, and into memory only in its turn, which lasts until it is answered. */
export async function readBody({ repo, turns }: Gateway, ctx: Context): Promise<Buffer> {
  const { bodyBytes } = repo.settings.limits;
  const tooLarge = (): Problem =>
    new Problem(overLimit('BODY_TOO_LARGE', 'The request has too many bytes', 'bodyBytes', bodyBytes, 'Send less.'));
  if (!isGzipped(ctx) && ctx.request.length > bodyBytes) throw tooLarge();
  const chunks = bodyChunks(ctx, (cause) => badRequest(`The body cannot be read: ${cause}.`));
  const reader = new ByteReader(chunks);
  let total = 0;
  const next = async (): Promise<Buffer> => {
    const piece = await reader.readUpTo(SMALL_BODY_BYTES);
    if ((total += piece.length) > bodyBytes) throw tooLarge();
    return piece;
  };
  try {
    const start = await next();
    if (start.length < SMALL_BODY_BYTES) return start;
    return await repo.store.withScratch(async (area) => {
      const file = join(area, 'body');
      for (let piece = start; piece.length > 0; piece = await next()) await appendFile(file, piece);
      await keepTurn(turns.largeBodies, { weight: total, signal: closeSignal(ctx) });
      return readFile(file);
    });
  } finally {
    await chunks.return(undefined);
  }
}

/** An empty body counts as `{}`, except in a PUT, where a file that was never saved would wipe what it replaces. */
export async function readJson(gateway: Gateway, ctx: Context): Promise<unknown> {
  const body = await readBody(gateway, ctx);
  if (ctx.method === 'PUT' && !body.toString().trim()) throw badRequest('The body is empty, and must hold JSON.');
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body).trim() || '{}');
  } catch (error) {
    throw badRequest(`The body is not JSON in UTF-8: ${messageOf(error)}.`);
  }
}

/** Checks a part of a request against its schema, or answers 400. */
export function parsed<T>(schema: z.ZodType<T>, value: unknown, hint?: string): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw badRequest(sumUpIssues(error), hint);
  return data;
}

/** Fires when the response has ended or the client has hung up. */
export function closeSignal({ res }: Context): AbortSignal {
  const closed = new AbortController();
  if (res.closed) closed.abort();
  // A plain reason, since the default one takes a stack trace at every request.
  else res.once('close', () => closed.abort('closed'));
  return closed.signal;
}

/** The directory that the first part of a Git URL names. `.git` at its end is optional. */
export function directoryInUrl(encoded: string, limits: Limits): RepoPath {
  let text: string;
  try {
    text = decodeURIComponent(encoded);
  } catch {
    throw new Problem(refusal('INVALID_PATH', 'The path is not percent-encoded UTF-8.', 'Write % as %25.'));
  }
  const tidy = text.split('/').filter(Boolean).join('/');
  return orProblem(parsePath(tidy.replace(/\.git$/, ''), limits));
}

/** Where the directory of a Git URL is now. Only a token that reads the new place is led there. */
export async function followMoves({ repo, auth }: Gateway, ctx: Context, named: RepoPath): Promise<RepoPath> {
  const target = await movedTo(repo.db, repo.store, named);
  return target && reads(await auth.require(ctx, 'read', 'filtered'), target) ? target : named;
}
