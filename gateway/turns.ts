import { hash } from 'node:crypto';
import type { Context, Middleware } from 'koa';
import type { Refusal } from '../core/refusal';
import { DISK_FULL } from '../git/ingest';
import { GitError } from '../git/process';
import type { Monorepo } from '../monorepo/monorepo';
import { currentCaller, endKeptTurns, onBehalfOf } from '../runtime/caller';
import { isDiskFull } from '../runtime/files';
import type { Limits } from '../runtime/settings';
import { COURTESY_MS, NoTurn, Turns, type TurnOptions } from '../runtime/turns';
import { INTERNAL_ERROR, Problem } from './problem';

/** Turns that a request keeps until it has been answered. */
export interface RequestTurns {
  /** Each token's work in flight. Nothing waits for one of these: past the limit it is refused. */
  inFlight: Turns;
  /** The bytes of large bodies that are in memory. */
  largeBodies: Turns;
}

/** As much of a URL as `doctor` shows. */
const LONGEST_LABEL = 120;
const ARRIVALS_AT_ONCE = 8;
/** By then a request has been authenticated, and any long work of its own waits in another line. */
const ARRIVAL_MS = 10;

export function createRequestTurns({ tokenRequests, bodyBytes, turnSeconds }: Limits): RequestTurns {
  return {
    inFlight: new Turns({ name: 'requests in flight', atOnce: Infinity, perToken: tokenRequests }),
    largeBodies: new Turns({ name: 'large requests', atOnce: bodyBytes, spare: bodyBytes, waitSeconds: turnSeconds }),
  };
}

/**
 * Lets requests begin a few at a time, so that a burst from one client puts little ahead of another's in the event loop
 * and in the line for PostgreSQL. No token is known yet, so clients are told apart by the credentials that they show.
 */
export function paceArrivals(): Middleware {
  const arrivals = new Turns({ name: 'new requests', atOnce: ARRIVALS_AT_ONCE, spare: 2, courtesyMs: COURTESY_MS });
  return async (ctx, next) => {
    const client = { token: hash('sha256', ctx.get('Authorization') || ctx.get('Cookie')), work: '' };
    const end = await onBehalfOf(client, () => arrivals.take());
    const lapse = setTimeout(end, ARRIVAL_MS);
    try {
      await next();
    } finally {
      clearTimeout(lapse);
      end();
    }
  };
}

/** Gives each request a caller, which authentication then names, and answers for one that found no room. */
export function trackCallers(): Middleware {
  return (ctx, next) => {
    const work = `${ctx.method} ${ctx.path.slice(0, LONGEST_LABEL)}`;
    return onBehalfOf({ token: 'anonymous', work, kept: [] }, async () => {
      try {
        await next();
      } catch (error) {
        throw asProblemOfRoom(ctx, error);
      } finally {
        endKeptTurns();
      }
    });
  };
}

/** Takes a turn that lasts until the request has been answered, or has become a long poll. */
export async function keepTurn(turns: Turns, options?: TurnOptions): Promise<void> {
  const end = await turns.take(options);
  currentCaller().kept?.push(end);
}

/** The refusal for an error that only says there was no turn or no disk space. It also sets `Retry-After`. */
function lackOfRoom(ctx: Context, error: unknown): Refusal | undefined {
  if (!(error instanceof NoTurn)) return isDiskFull(error) ? DISK_FULL : undefined;
  if (!ctx.headerSent) ctx.set('Retry-After', String(error.retryAfterSeconds));
  return error.refusal;
}

/** Any other error stays as it is. */
export function asProblemOfRoom(ctx: Context, error: unknown): unknown {
  const reason = lackOfRoom(ctx, error);
  return reason ? new Problem(reason) : error;
}

/** For the Git protocol, which carries refusals in a 200. It also logs a git that failed, and throws any other error. */
export function refusalForGit({ log }: Monorepo, ctx: Context, error: unknown): Refusal {
  const reason = lackOfRoom(ctx, error);
  if (reason) return reason;
  if (!(error instanceof GitError)) throw error;
  log.error({ err: error, method: ctx.method, path: ctx.path }, 'git failed');
  return INTERNAL_ERROR;
}
