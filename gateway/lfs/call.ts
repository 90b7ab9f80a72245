import type { Context } from 'koa';
import type { z } from 'zod';
import { denyProposer, type Requester } from '../../core/access';
import type { RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import type { Gateway } from '../auth';
import { orProblem } from '../problem';
import { parsed } from '../request';

/** One request to a directory's LFS endpoint. */
export interface LfsCall extends Gateway {
  ctx: Context;
  directory: RepoPath;
  /** The object or the lock that the URL names, if it names one. */
  id: string;
}

/** Gives the JSON answer, or undefined if it has answered on `ctx`. */
export type LfsHandler = (call: LfsCall) => Promise<object | undefined>;

export function parsedLfs<T>(schema: z.ZodType<T>, value: unknown): T {
  return parsed(schema, value, 'Use the stock git-lfs client.');
}

/** Whoever may propose at the directory may upload there. */
export async function requireWriter({ auth, ctx, directory }: LfsCall): Promise<Requester> {
  const requester = await auth.requireAt(ctx, ['push'], directory);
  orProblem(denyProposer(requester, directory));
  return requester;
}

/** git-lfs shows its user a message and nothing else. */
export function messageFor({ code, message, hint }: Refusal): string {
  return `${message} (${code}) ${hint}`;
}
