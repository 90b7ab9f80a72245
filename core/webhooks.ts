const FIRST_RETRY_MS = 1000;
/** A receiver that asks for more would otherwise sleep until its events have expired. */
export const LONGEST_RETRY_AFTER_MS = 3_600_000;

/**
 * The pause after this many failures in a row. `chance`, from 0 up to 1, takes off as much as half, so that senders
 * which failed together do not come back together.
 */
export function backOffMs(failures: number, longestMs: number, chance: number): number {
  return Math.ceil(Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), longestMs) * (1 - chance / 2));
}

/** The pause that a `Retry-After` header asks for, in seconds or as a date. It is 0 if there is none to be read. */
export function retryAfterMs(header: string | undefined, nowMs: number): number {
  const text = header?.trim() ?? '';
  let askedMs = 0;
  if (/^\d+(\.\d+)?$/.test(text)) askedMs = Number(text) * 1000;
  // Every form of HTTP date begins with the day's name, and is in GMT even where it does not say so.
  else if (/^[A-Z][a-z]{2}/.test(text)) askedMs = Date.parse(text.replace(/( GMT)?$/, ' GMT')) - nowMs || 0;
  return Math.ceil(Math.min(Math.max(askedMs, 0), LONGEST_RETRY_AFTER_MS));
}
