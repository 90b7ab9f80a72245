import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { CLEAN_ENV, run, scratch } from './basics';

/** For `describe.each`, with `useGit`. */
export const GITS = ["the machine's git", 'the newest git'] as const;

/** Makes this the git of the block's clients and servers. Call it before `useServer`. */
export function useGit(which: (typeof GITS)[number]) {
  if (which !== 'the newest git') return;
  beforeAll(async () => {
    if (!process.env.TEST_NEWEST_GIT_DIR) throw new Error('The newest git could not be installed from conda-forge.');
    // Only git: its package brings many other programs.
    const directory = scratch('git');
    symlinkSync(join(process.env.TEST_NEWEST_GIT_DIR, 'git'), join(directory, 'git'));
    Object.assign(CLEAN_ENV, { PATH: `${directory}${delimiter}${process.env.PATH}` });
    const [major, minor] = /(\d+)\.(\d+)/.exec((await run('git', ['version'])).stdout).slice(1);
    expect(Number(major) * 1000 + Number(minor)).toBeGreaterThanOrEqual(2054);
  });
  afterAll(() => void Object.assign(CLEAN_ENV, { PATH: process.env.PATH }));
}

/** An account of its own, for a test that writes the account's settings. */
export function newAccount() {
  const home = scratch('home');
  return { HOME: home, XDG_CONFIG_HOME: join(home, '.config'), GIT_CONFIG_GLOBAL: join(home, '.gitconfig') };
}
