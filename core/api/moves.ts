import { z } from 'zod';
import type { Contracts } from './contract';

export const MOVES_API = {
  'POST /moves': {
    summary: 'Move a directory, with its history, policies, tokens and waiting proposals',
    access: ['admin'],
    scope: 'root',
    keyed: true,
    body: z.strictObject({
      from: z.string().min(1),
      to: z.string().min(1),
      yes: z.boolean().optional().describe('Go on even if a token could then read or write what it could not.'),
      override: z
        .string()
        .trim()
        .min(1)
        .max(1000)
        .refine((text) => !/[\p{Cc}\p{Cs}]/u.test(text), 'takes one line of text')
        .optional()
        .describe('Why the move may land without the approvals and checks that policies above it ask for.'),
      fence: z.int().min(1).optional().describe('The fencing token of your exclusive lease.'),
    }),
    response: z.object({
      from: z.string(),
      to: z.string(),
      operationId: z.string(),
      rootCommit: z.string(),
      notes: z.array(z.string()),
    }),
  },
} satisfies Contracts;
