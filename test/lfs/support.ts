import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLEAN_ENV, newAccount, run, type Clone } from '../support';

export const TRACK = { '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' };

export const contentOf = (clone: Clone, file: string) => readFileSync(join(clone.dir, file));

/** Gives this file's git the real git-lfs, set up as `git lfs install` does for a user. */
export function useGitLfs() {
  beforeAll(async () => {
    const account = newAccount();
    Object.assign(CLEAN_ENV, account);
    expect(await run('git', ['lfs', 'install', '--skip-repo'], { cwd: account.HOME })).toMatchObject({ ok: true });
  });
}
