import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { z } from 'zod';
import { seconds } from './fields';

const directory = z
  .string()
  .min(1)
  .transform((path) => resolve(path));

export const worktreeSettings = {
  worktrees: z
    .strictObject({
      roots: z.array(directory).default([]),
      host: z
        .string()
        .regex(/^[\w.-]{1,253}$/, 'takes letters, digits and . _ -')
        .default(hostname),
      serverUrl: z
        .url({ protocol: /^https?$/, error: 'takes an address such as https://git.example.com' })
        .transform((url) => new URL(url).origin)
        .optional(),
      fetchSeconds: seconds(10),
      gitSeconds: seconds(1800),
    })
    .prefault({}),
};
