import { join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { UserError } from '../../core/user-error';
import { cachedBinDir, installFromCondaForge } from './conda';
import { findOnPath, isExecutable } from './programs';

const PACKAGE = 'temporalio-cli';

export async function findTemporal(program: string | undefined, log: Logger): Promise<string> {
  if (program !== undefined) {
    const found = program.includes('/') ? resolve(program) : findOnPath(program)[0];
    if (found !== undefined && isExecutable(found)) return found;
    throw new UserError(`The Temporal program is set to ${program}, which is not an executable file.`);
  }
  const cached = join(cachedBinDir(PACKAGE), 'temporal');
  const found = [...findOnPath('temporal'), cached].find(isExecutable);
  if (found !== undefined) return found;
  if (await installFromCondaForge(PACKAGE, log)) return cached;
  throw new UserError(
    'The `temporal` program was not found. Install it with `brew install temporal` or ' +
      `\`conda install -c conda-forge ${PACKAGE}\`, or set TEMPORAL_ADDRESS to a running server.`,
  );
}
