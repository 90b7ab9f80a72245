import { writeLoose } from './loose';
import type { Drafts } from './object';
import { GitError, startGit, type GitOptions } from './process';
import type { ObjectStore } from './store';
import { alternatesOf } from './unpackers';

export interface ScanOptions extends Pick<GitOptions, 'env' | 'signal'> {
  /** Objects that git sees beside the store's. They are never stored. */
  drafts?: Drafts;
  /** An exit code that is an answer, beside 0. */
  harmlessExit?: number;
}

/** Git ran to its end, was stopped by the reader, or was stopped at `limits.readSeconds`. */
export type ScanEnd = 'whole' | 'enough' | 'late';

/**
 * Runs a git whose cost the caller's input decides, in the lane that such work has to itself. `take` gets each piece of
 * the output, and gives false once it has enough.
 */
export function scanGit(
  store: ObjectStore,
  args: string[],
  options: ScanOptions,
  take: (chunk: Buffer) => boolean,
): Promise<ScanEnd> {
  const { drafts } = options;
  return store.lanes.scans.run(() => {
    if (!drafts) return scan(store, args, options, take);
    return store.withScratch((area) => {
      writeLoose(area, drafts);
      const env = { GIT_OBJECT_DIRECTORY: area, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternatesOf(store.gitDir) };
      return scan(store, args, { ...options, env: { ...options.env, ...env } }, take);
    });
  }, options);
}

async function scan(
  { gitDir, settings }: ObjectStore,
  args: string[],
  { env, signal, harmlessExit }: ScanOptions,
  take: (chunk: Buffer) => boolean,
): Promise<ScanEnd> {
  const { child, exited } = startGit(args, { gitDir, env, signal });
  child.stdin.end();
  let end: ScanEnd = 'whole';
  const timer = setTimeout(() => {
    end = 'late';
    child.kill();
  }, settings.limits.readSeconds * 1000);
  try {
    for await (const chunk of child.stdout) if (!take(chunk as Buffer)) return 'enough';
    const result = await exited;
    if (result.exitCode === 0 || result.exitCode === harmlessExit) return 'whole';
    if (end === 'whole') throw new GitError(args[0] ?? '', result);
    return end;
  } finally {
    clearTimeout(timer);
    child.kill();
    await exited;
  }
}

/** The output as bytes in a string, up to about `mostBytes`. */
export async function collectGit(
  store: ObjectStore,
  args: string[],
  options: ScanOptions,
  mostBytes: number,
): Promise<{ output: string; end: ScanEnd }> {
  let output = '';
  const end = await scanGit(store, args, options, (chunk) => (output += chunk.toString('latin1')).length <= mostBytes);
  return { output: output.slice(0, mostBytes), end };
}
