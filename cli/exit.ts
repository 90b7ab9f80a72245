import { refusalLines, type Refusal } from '../core/refusal';
import { UserError } from '../core/user-error';

export const EXIT = { done: 0, error: 1, usage: 2, blocked: 3, refused: 4 } as const;

/** For a push that did not succeed. An unknown outcome is no refusal. */
export function exitCodeOfPush(code: string | undefined): number {
  return code === 'OUTCOME_UNKNOWN' ? EXIT.error : EXIT.refused;
}

/** The server said no. `document` is what `--json` prints. */
export class RefusedError extends UserError {
  constructor(
    readonly refusal: Refusal,
    readonly document: object = refusal,
    readonly exitCode: number = EXIT.refused,
  ) {
    super(refusalLines(refusal).join('\n'));
  }
}
