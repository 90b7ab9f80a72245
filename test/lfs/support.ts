import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { cachedBinDir, installFromCondaForge } from '../../cli/embedded/conda';
import { findOnPath, isExecutable } from '../../cli/embedded/programs';
import { createLog } from '../../runtime/log';
import { CLEAN_ENV, run, scratch, type Clone } from '../support';

const INSTALL_TIMEOUT_MS = 15 * 60_000;

export const TRACK = { '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' };

export const contentOf = (clone: Clone, file: string) => readFileSync(join(clone.dir, file));

/** Gives this file's git the real git-lfs, set up as `git lfs install` does for a user. */
export function useGitLfs() {
  beforeAll(async () => {
    if (findOnPath('git-lfs').length === 0) {
      const directory = cachedBinDir('git-lfs');
      const found =
        isExecutable(join(directory, 'git-lfs')) || (await installFromCondaForge('git-lfs', createLog('info')));
      if (!found) throw new Error('These tests need git-lfs. Install it: apt-get install git-lfs');
      Object.assign(CLEAN_ENV, { PATH: `${process.env.PATH}${delimiter}${directory}` });
    }
    const home = scratch('home');
    Object.assign(CLEAN_ENV, { HOME: home, XDG_CONFIG_HOME: home, GIT_CONFIG_GLOBAL: join(home, '.gitconfig') });
    expect(await run('git', ['lfs', 'install', '--skip-repo'], { cwd: home })).toMatchObject({ ok: true });
  }, INSTALL_TIMEOUT_MS);
}
