#!/usr/bin/env node
import { CommanderError } from 'commander';
import { RefusedError } from '../core/refusal';
import { EXIT, REFUSALS } from '../core/refusal-codes';
import { UserError } from '../core/user-error';
import { createProgram } from './program';

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  if (error instanceof RefusedError && process.argv.includes('--json'))
    console.log(JSON.stringify(error.document, null, 2));
  else console.error(error instanceof UserError ? `trunkline: ${error.message}` : error);
  // A newer server may send a code that this catalogue lacks.
  return error instanceof RefusedError ? (REFUSALS[error.refusal.code]?.exit ?? EXIT.refused) : EXIT.error;
}

void createProgram()
  .parseAsync()
  .catch((error: unknown) => (process.exitCode = report(error)))
  // A call to a Temporal that has gone may still be retrying. Exit once all that was printed has been written.
  .then(() => process.stdout.write('', () => process.exit()));
