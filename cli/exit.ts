import { refusalLines, type Refusal } from '../core/refusal';
import { UserError } from '../core/user-error';

export const EXIT = { done: 0, error: 1, usage: 2, blocked: 3, refused: 4 } as const;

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
