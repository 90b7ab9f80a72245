import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';

const require = createRequire(import.meta.url);

/** The programs that tests run beside git, each with its package on conda-forge. */
const PACKAGES = { 'git-lfs': 'git-lfs', gpg: 'gnupg', jj: 'jujutsu', bwrap: 'bubblewrap' };

/** Adds those that PATH lacks to its end, where the rest of a package cannot hide the machine's own programs. */
export async function providePrograms(log) {
  const { findOnPath } = require('../../dist/cli/embedded/programs');
  for (const [program, spec] of Object.entries(PACKAGES)) {
    if (findOnPath(program).length > 0) continue;
    const directory = await binDirOf(program, spec, log);
    if (directory) process.env.PATH += `${delimiter}${directory}`;
    else log.warn(`The tests that run ${program} will fail. Install it, or micromamba, mamba or conda to fetch it.`);
  }
  // The newest git that conda-forge had at the first run. Tests that run on both put it before the machine's own.
  const newest = await binDirOf('git', 'git', log);
  if (newest) process.env.TEST_NEWEST_GIT_DIR = newest;
  else log.warn('The tests of the newest git will fail. Install micromamba, mamba or conda to fetch it.');
}

/** Installs a package such as `gnupg` or `git=2.54` once. Undefined if the machine has no installer. */
async function binDirOf(program, spec, log) {
  const { cachedBinDir, installFromCondaForge } = require('../../dist/cli/embedded/conda');
  const { isExecutable } = require('../../dist/cli/embedded/programs');
  const directory = cachedBinDir(spec);
  return isExecutable(join(directory, program)) || (await installFromCondaForge(spec, log)) ? directory : undefined;
}
