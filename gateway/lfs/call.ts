import type { Context } from 'koa';
import type { z } from 'zod';
import { deny, type Requester } from '../../core/access';
import { covers, type RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import { describeIssues } from '../../runtime/settings/document';
import type { Gateway } from '../gateway';
import { badRequest, orProblem } from '../problem';

/** One request to a directory's LFS endpoint. */
export interface LfsCall extends Gateway {
  ctx: Context;
  directory: RepoPath;
  /** The object or the lock that the URL names, if it names one. */
  id: string;
}

/** Gives the JSON answer, or undefined if it has answered on `ctx`. */
export type LfsHandler = (call: LfsCall) => Promise<object | undefined>;

export function parsed<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw badRequest(`${describeIssues(error).slice(0, 10).join('; ')}.`, 'Use the stock git-lfs client.');
  return data;
}

/** As for a push: a token for a directory further down may propose here, so it may upload here too. */
export async function requireWriter({ auth, ctx, directory }: LfsCall): Promise<Requester> {
  const requester = await auth.require(ctx, ['push']);
  if (!requester.paths.some((scope) => covers(directory, scope))) orProblem(deny(requester, 'push', directory));
  return requester;
}

/** git-lfs shows its user a message and nothing else. */
export function messageFor({ code, message, hint }: Refusal): string {
  return `${message} (${code}) ${hint}`;
}
