import { Webhook } from 'standardwebhooks';
import { z } from 'zod';
import { NAME_HELP, TOKEN_NAME } from '../../core/access';
import { TYPE_PATTERN, TYPE_PATTERN_HELP } from '../../core/events';
import { DAY_SECONDS, repoPath, seconds, secret, SECRET_REFERENCE } from './fields';

/** Each holds an activity slot while it is busy, and half of the 64 stay free for other work. */
const MOST_WEBHOOKS = 32;

/** Some receivers' addresses hold a secret, so an address may be named like one. */
const url = z.string().transform((given, context): URL => {
  const { data: text = '', error } = (SECRET_REFERENCE.test(given) ? secret : z.string()).safeParse(given);
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  context.addIssue(error?.issues[0]?.message ?? 'takes an http:// or https:// address');
  return z.NEVER;
});

const signer = secret.transform((value, context): Webhook => {
  try {
    return new Webhook(value);
  } catch {
    context.addIssue('must hold whsec_ and a key in base64, as from: echo "whsec_$(openssl rand -base64 32)"');
    return z.NEVER;
  }
});

const webhook = z.strictObject({
  name: z.string().regex(TOKEN_NAME, NAME_HELP),
  url,
  secret: signer,
  // While a secret is being replaced, each delivery is signed with both.
  previousSecret: signer.optional(),
  types: z.array(z.string().regex(TYPE_PATTERN, TYPE_PATTERN_HELP)).min(1).optional(),
  paths: z.array(repoPath).min(1).optional(),
});

export type Receiver = z.output<typeof webhook>;

const MOST_MIRRORS = 8;

function isPlainAddress(text: string): boolean {
  if (!/^https?:\/\/[^\s?#]+$/.test(text) || !URL.canParse(text)) return false;
  const { username, password } = new URL(text);
  return username + password === '';
}

const mirror = z.strictObject({
  name: z.string().regex(TOKEN_NAME, NAME_HELP),
  path: repoPath.prefault('/'),
  url: z.string().refine(isPlainAddress, 'takes an http:// or https:// address, with no credentials and no query'),
  user: z
    .string()
    .regex(/^[^:\p{Cc}]+$/u, 'takes a name with no colon')
    .default('git'),
  secret,
});

export type Mirror = z.output<typeof mirror>;

export const eventSettings = {
  webhooks: z
    .array(webhook)
    .max(MOST_WEBHOOKS)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two webhooks have the same name')
    .default([]),
  mirrors: z
    .array(mirror)
    .max(MOST_MIRRORS)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two mirrors have the same name')
    .default([]),
  events: z
    .strictObject({
      retentionSeconds: seconds(7 * DAY_SECONDS),
      lingerSeconds: seconds(30),
      slowReaderSeconds: seconds(30),
      webhookTimeoutSeconds: seconds(15),
      longestRetrySeconds: seconds(60),
    })
    .prefault({}),
};
