import { randomBytes } from 'node:crypto';

/** Safe in a URL. The prefix lets a secret scanner recognise it. */
export function newSecret(): string {
  return `tl_${randomBytes(24).toString('base64url')}`;
}
