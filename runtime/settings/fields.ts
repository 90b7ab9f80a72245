import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { NO_PATH_LIMITS, parsePath, type RepoPath } from '../../core/paths';
import { isRefusal } from '../../core/refusal';
import { messageOf } from '../files';

export const KIB = 1024;
export const MIB = 1024 * KIB;
export const GIB = 1024 * MIB;
export const DAY_SECONDS = 86_400;

export const count = (fallback: number): z.ZodDefault<z.ZodInt> => z.int().min(1).default(fallback);
export const seconds = (fallback: number): z.ZodDefault<z.ZodNumber> => z.number().positive().default(fallback);

export const repoPath = z.string().transform((text, context): RepoPath => {
  const path = parsePath(text, NO_PATH_LIMITS);
  if (!isRefusal(path) && text !== '') return path;
  context.addIssue(isRefusal(path) ? path.message : 'takes a path such as /docs');
  return z.NEVER;
});

export const SECRET_REFERENCE = /^\$\{(file|env):(.+)\}$/;

/** A secret is named, never written: `${file:PATH}` or `${env:NAME}`. No message quotes its value. */
export const secret = z.string().transform((reference, context): string => {
  const [, source, name = ''] = SECRET_REFERENCE.exec(reference) ?? [];
  try {
    if (!source) throw new Error('takes ${file:PATH} or ${env:NAME}, never the secret itself');
    const value = (source === 'file' ? readFileSync(name, 'utf8') : (process.env[name] ?? '')).trim();
    if (value === '') throw new Error(`${name} is ${source === 'file' ? 'empty' : 'empty or not set'}`);
    if (!/^[!-~]+$/.test(value)) throw new Error(`${name} must hold one word of printable ASCII, saved as UTF-8`);
    return value;
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});
