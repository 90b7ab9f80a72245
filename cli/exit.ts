import { refusalLines, type Refusal } from '../core/refusal';
import { EXIT, REFUSALS } from '../core/refusal-codes';
import { UserError } from '../core/user-error';

export { EXIT };

/** For a push that did not succeed. An unknown outcome is no refusal. */
export function exitCodeOfPush(code: string | undefined): number {
  return code === 'OUTCOME_UNKNOWN' ? EXIT.error : EXIT.refused;
}

/** The server said no. `document` is what `--json` prints. */
export class RefusedError extends UserError {
  constructor(
    readonly refusal: Refusal,
    readonly document: object = refusal,
  ) {
    super(refusalLines(refusal).join('\n'));
  }
}

/** A newer server may send a code that this catalogue lacks. */
export function exitCodeOf({ code }: Refusal): number {
  return REFUSALS[code]?.exit ?? EXIT.refused;
}
