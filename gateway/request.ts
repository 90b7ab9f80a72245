import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Context } from 'koa';
import getRawBody from 'raw-body';
import type { z } from 'zod';
import { parsePath, type RepoPath } from '../core/paths';
import { overLimit, refusal } from '../core/refusal';
import { messageOf } from '../runtime/files';
import type { Limits } from '../runtime/settings';
import { describeIssues } from '../runtime/settings/document';
import { badRequest, orProblem, Problem } from './problem';

/** The request's body, inflated if it came gzipped. */
export function bodyStream({ req, headers }: Context): Readable {
  if (!/^(x-)?gzip$/i.test(headers['content-encoding'] ?? '')) return req;
  const gunzip = createGunzip();
  // Not `pipeline`: on bad data that would destroy the socket, and the client would get no answer.
  req.on('error', (error) => gunzip.destroy(error));
  return req.pipe(gunzip);
}

export async function readBody(ctx: Context, { bodyBytes }: Limits): Promise<Buffer> {
  const stream = bodyStream(ctx);
  try {
    return await getRawBody(stream, { limit: bodyBytes, length: stream === ctx.req ? ctx.request.length : undefined });
  } catch (error) {
    ctx.req.unpipe().resume();
    if ((error as { status?: number }).status !== 413)
      throw badRequest(`The body cannot be read: ${messageOf(error)}.`);
    throw new Problem(
      overLimit('BODY_TOO_LARGE', 'The request has too many bytes', 'bodyBytes', bodyBytes, 'Send less.'),
    );
  }
}

/** An empty body counts as `{}`, except in a PUT, where a file that was never saved would wipe what it replaces. */
export async function readJson(ctx: Context, limits: Limits): Promise<unknown> {
  const body = await readBody(ctx, limits);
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
  if (error) throw badRequest(`${describeIssues(error).slice(0, 10).join('; ')}.`, hint);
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
