import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Limits } from '../runtime/settings';
import { ByteReader } from './byte-reader';
import { GitError, startProgram, type GitResult, type Started } from './process';
import { sizeGuard } from './sizes';

/** In place of a strictness: git is not shown the store, and follows no object's links. */
export const ALONE = 'alone';

/** Reads "<scratch directory's name> <strictness>", and answers with git's exit code. Neither word comes from a user. */
const LOOP = `
cd "$GIT_DIR/../scratch" || exit
store=$GIT_ALTERNATE_OBJECT_DIRECTORIES
while read -r name strictness; do
  GIT_ALTERNATE_OBJECT_DIRECTORIES=$store
  if [ "$strictness" = ${ALONE} ]; then GIT_ALTERNATE_OBJECT_DIRECTORIES= strictness=-q; fi
  GIT_OBJECT_DIRECTORY="$name" git unpack-objects -q "$strictness" <"$name/incoming" >/dev/null 2>"$name/errors"
  echo $?
done`;

interface Shell extends Started {
  answers: ByteReader;
}

/** Finds the store from a quarantine in the scratch directory, whatever characters the data directory's path has. */
export function alternatesOf(gitDir: string): string {
  return JSON.stringify(join(gitDir, 'objects'));
}

/**
 * Long-lived shells that run `git unpack-objects` for small pushes. Forking the server itself would block its event
 * loop for milliseconds at each push.
 */
export class Unpackers {
  private readonly idle: Shell[] = [];

  constructor(
    private readonly gitDir: string,
    private readonly limits: Limits,
  ) {}

  /** Unpacks the quarantine's file `incoming`. Call it in a turn of `lanes.smallPacks`. */
  async unpack(quarantine: string, strictness: string): Promise<Omit<GitResult, 'stdout'>> {
    const shell = this.take();
    shell.child.stdin.write(`${basename(quarantine)} ${strictness}\n`);
    const answer = await shell.answers.readLine().catch(() => undefined);
    if (answer === undefined) throw new GitError('unpack-objects', await shell.exited);
    const exitCode = Number(answer);
    this.idle.push(shell);
    return { exitCode, stderr: exitCode === 0 ? '' : readFileSync(join(quarantine, 'errors'), 'utf8') };
  }

  close(): void {
    for (const shell of this.idle.splice(0)) shell.child.stdin.end();
  }

  private take(): Shell {
    for (let shell = this.idle.pop(); shell; shell = this.idle.pop()) if (shell.child.stdin.writable) return shell;
    const { config, env } = sizeGuard(this.limits);
    const started = startProgram('sh', ['-c', LOOP], {
      gitDir: this.gitDir,
      config: { ...config, 'core.fsync': 'none' },
      env: { ...env, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternatesOf(this.gitDir) },
    });
    return { ...started, answers: new ByteReader(started.child.stdout) };
  }
}
