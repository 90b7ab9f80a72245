import type { Refusal, Refused } from './operations';
import type { RefusalCode } from './refusal-codes';
import { UserError } from './user-error';

export type { Refusal };

export function refusal(code: RefusalCode, message: string, ...hint: string[]): Refusal {
  return { code, message, hint: hint.join('\n') };
}

export function isRefusal(value: unknown): value is Refusal {
  return typeof value === 'object' && value !== null && 'code' in value && 'hint' in value;
}

export function failed(reason: Refusal): Refused {
  return { state: 'failed', refusal: reason };
}

/** A refusal as a terminal shows it. */
export function refusalLines({ code, message, hint }: Refusal): string[] {
  return [`${message} (${code})`, ...hint.split('\n').map((line) => `  ${line}`)];
}

/** Names the setting, so that an operator knows what to raise. */
export function overLimit(code: RefusalCode, what: string, setting: string, limit: number, ...hint: string[]): Refusal {
  return refusal(code, `${what}: the limit is ${limit} (limits.${setting}).`, ...hint);
}

export function invalidRequest(message: string, hint = 'See GET /api/v1/openapi.json.'): Refusal {
  return refusal('INVALID_REQUEST', message, hint);
}

/** What the client throws. `UNREACHABLE` means that no Trunkline answered. */
export class TrunklineError extends UserError {
  constructor(
    message: string,
    readonly code: RefusalCode | 'UNREACHABLE',
    readonly hint: string,
    /** Of the HTTP answer, if one came. */
    readonly status?: number,
  ) {
    super(message);
  }
}

/** A refusal where it cannot be returned as a value. `document` is what a command's `--json` prints. */
export class RefusedError extends TrunklineError {
  constructor(
    readonly refusal: Refusal,
    readonly document: object = refusal,
    status?: number,
  ) {
    super(refusalLines(refusal).join('\n'), refusal.code, refusal.hint, status);
  }
}
