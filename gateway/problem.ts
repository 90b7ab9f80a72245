import { STATUS_CODES } from 'node:http';
import type { Context, Middleware } from 'koa';
import { invalidRequest, isRefusal, refusal, refusalLines, type Refusal } from '../core/refusal';
import { REFUSALS } from '../core/refusal-codes';
import { isDatabaseUnavailable } from '../db/connection';
import { errorPacket } from '../git/pkt-line';
import { hasCode, messageOf } from '../runtime/files';
import type { Logger } from '../runtime/log';

/** A refusal on its way out as an HTTP error. `more` adds fields to the problem document. */
export class Problem extends Error {
  status: number;

  constructor(
    readonly refusal: Refusal,
    readonly more: object = {},
  ) {
    super(refusal.message);
    this.status = REFUSALS[refusal.code].status;
  }

  /** Only for the few routes that were released with another status than the catalogue's. */
  overrideStatus(status: number): this {
    this.status = status;
    return this;
  }
}

/** Gives the value, unless it is a refusal. */
export function orProblem<T>(value: T | Refusal): T {
  if (isRefusal(value)) throw new Problem(value);
  return value;
}

export function badRequest(message: string, hint?: string): Problem {
  return new Problem(invalidRequest(message, hint));
}

export function notFound(message: string, hint: string): Problem {
  return new Problem(refusal('NOT_FOUND', message, hint));
}

export const INTERNAL_ERROR = refusal(
  'INTERNAL_ERROR',
  'The server could not answer.',
  "Try again. If it happens again, the server's log has the cause.",
);

/** A write that was under way may have committed, so this does not say that nothing has changed. */
export const DATABASE_UNAVAILABLE = refusal(
  'DATABASE_UNAVAILABLE',
  'The server cannot use its database just now.',
  'Try again in a moment. If it lasts, run: trunkline doctor',
);
const DATABASE_RETRY_SECONDS = 2;

/** PostgreSQL's errors for a NUL or half a surrogate pair. Outside JSON, 22P02 is a failed cast: the server's fault. */
export function isUnstorableText(error: unknown): boolean {
  if (hasCode(error, '22P02')) return (error as { routine: string }).routine.startsWith('json');
  return hasCode(error, '22021', '22P05');
}

/** Git shows the body of a plain-text error to its user; other clients get an RFC 9457 document. */
export function answerProblems(log: Logger): Middleware {
  return async (ctx, next) => {
    try {
      await next();
    } catch (error) {
      const hungUp = ctx.req.socket.destroyed;
      const unstorable = isUnstorableText(error) && badRequest('Text must be valid Unicode, with no NUL.');
      const unavailable = isDatabaseUnavailable(error) && new Problem(DATABASE_UNAVAILABLE);
      const problem = error instanceof Problem ? error : unstorable || unavailable;
      if (unavailable) log.warn({ reason: messageOf(error), path: ctx.path }, 'a request could not use the database');
      const facts = { err: error, method: ctx.method, path: ctx.path };
      if (unstorable) log.warn(facts, 'a request had text that cannot be stored');
      if (!problem) log[hungUp ? 'debug' : 'error'](facts, 'a request failed');
      if (ctx.headerSent) ctx.res.end();
      else send(ctx, problem || new Problem(INTERNAL_ERROR));
    }
  };
}

function send(ctx: Context, { status, refusal: reason, more }: Problem): void {
  ctx.respond = true;
  ctx.status = status;
  // Basic would have the browser put its own password box over the web pages.
  if (status === 401)
    ctx.set('WWW-Authenticate', `${ctx.get('X-Requested-With') ? 'Bearer' : 'Basic'} realm="Trunkline"`);
  if (reason === DATABASE_UNAVAILABLE) ctx.set('Retry-After', String(DATABASE_RETRY_SECONDS));
  if (ctx.state.isFetching && status >= 500) {
    // Git drops the body of an HTTP error once the first request is behind it.
    ctx.status = 200;
    ctx.body = Buffer.from(errorPacket(reason), 'latin1');
    return;
  }
  if (ctx.state.speaksGit) {
    ctx.type = 'text/plain; charset=utf-8';
    ctx.body = `${refusalLines(reason).join('\n')}\n`;
    return;
  }
  const { code, message, hint } = reason;
  ctx.body = { type: 'about:blank', title: STATUS_CODES[status], status, detail: message, code, hint, ...more };
  ctx.type = 'application/problem+json';
}
