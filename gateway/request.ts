import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Context } from 'koa';
import getRawBody from 'raw-body';
import { overLimit } from '../core/refusal';
import { messageOf } from '../runtime/files';
import type { Limits } from '../runtime/settings';
import { badRequest, Problem } from './problem';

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

/** Fires when the response has ended or the client has hung up. */
export function closeSignal({ res }: Context): AbortSignal {
  const closed = new AbortController();
  if (res.closed) closed.abort();
  // A plain reason, since the default one takes a stack trace at every request.
  else res.once('close', () => closed.abort('closed'));
  return closed.signal;
}
