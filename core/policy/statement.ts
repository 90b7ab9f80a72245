import { z } from 'zod';

/** What an issuer signs. It travels as the exact JSON text that was signed, so nothing needs a canonical form. */
export const statementSchema = z.strictObject({
  proposal: z.int().min(1),
  /** The directory whose policy asks for the check. */
  path: z.string(),
  policyVersion: z.int32().min(1),
  check: z.string(),
  /** The candidate's tree, or the head for a check that is bound to it. */
  subject: z.string().regex(/^[0-9a-f]{40}$/, 'takes a full object id'),
  passed: z.boolean(),
  issuer: z.string(),
  issuedAt: z.iso.datetime({ offset: true }),
  /** Where to read the whole log, and its gist. A failure's refusal shows both. */
  url: z
    .url({ protocol: /^https?$/ })
    .regex(/^\P{Cc}{1,2000}$/u, 'takes up to 2,000 characters on one line')
    .optional(),
  summary: z.string().max(4000).optional(),
});

export type Statement = z.output<typeof statementSchema>;
