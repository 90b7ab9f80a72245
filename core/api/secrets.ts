import { z } from 'zod';
import { LONGEST_TEXT, SHORTEST_TEXT, tidyText } from '../purge';
import type { Contracts } from './contract';

const objectId = z.string().regex(/^[0-9a-f]{40}$/, 'takes a whole object id');

export const SECRETS_API = {
  'POST /purge': {
    summary: 'Remove a text or a blob from all history, or say what that would rewrite',
    access: ['admin'],
    scope: 'root',
    body: z
      .strictObject({
        text: z
          .string()
          .max(LONGEST_TEXT)
          .refine((text) => tidyText(text).length >= SHORTEST_TEXT, `takes at least ${SHORTEST_TEXT} characters`)
          .optional(),
        blob: objectId.optional(),
        dryRun: z.boolean().default(true),
      })
      .refine(({ text, blob }) => (text === undefined) !== (blob === undefined), 'takes either text or blob'),
    response: z.object({
      dryRun: z.boolean(),
      /** Null for a dry run, or if nothing was found. */
      operationId: z.string().nullable(),
      blobs: z.int(),
      commits: z.int(),
      tags: z.int(),
      lfsObjects: z.int(),
      /** The first few names under which a rewritten blob was stored. */
      fileNames: z.array(z.string()),
      refs: z.array(z.object({ path: z.string(), ref: z.string(), oldId: z.string(), newId: z.string() })),
      proposals: z.array(z.int()),
      /** How many rows of each table hold the text. */
      rows: z.record(z.string(), z.int()),
      heldWritesMs: z.int(),
      outOfReach: z.array(z.string()),
    }),
  },
  'GET /purged/:id': {
    summary: 'Find what took the place of a purged commit',
    access: 'read',
    scope: 'root',
    params: z.object({ id: objectId }),
    response: z.object({ id: z.string(), type: z.string(), newId: z.string(), operationId: z.string() }),
  },
} satisfies Contracts;
