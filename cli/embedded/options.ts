import { mkdir, realpath } from 'node:fs/promises';
import type { Logger } from 'pino';
import { UserError } from '../../core/user-error';

export interface EmbeddedOptions {
  /** The caller holds its lock: starting a service ends any earlier process of that service. */
  dataDir: string;
  log: Logger;
  /** From a setting: PostgreSQL's bin directory, or the temporal executable. */
  program?: string;
}

/** Returns the real path, so that every spelling of one directory recognises the same processes. */
export async function makeDataDir(dataDir: string): Promise<string> {
  try {
    await mkdir(dataDir, { recursive: true });
    return await realpath(dataDir);
  } catch (error) {
    throw new UserError(`Cannot use ${dataDir} as the data directory: ${(error as Error).message}`);
  }
}
