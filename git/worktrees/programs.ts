// Every way in which a repository's settings make git start a program, and how each is turned off.
import { join } from 'node:path';
import { shellWord } from '../../core/text';
import { PACKAGE_ROOT } from '../../runtime/files';

/** Git's settings as `git config --list` gives them: the last value of each key. */
export type GitSettings = Map<string, string>;

/** The hook events of the commands that the server runs. */
const HOOK_EVENTS = [
  'reference-transaction',
  'post-index-change',
  'post-checkout',
  'pre-merge-commit',
  'prepare-commit-msg',
  'commit-msg',
  'post-merge',
  'pre-auto-gc',
];

/** The settings with fixed names. `core.hooksPath` covers only hooks that are files, and is set for every git. */
export const NO_PROGRAMS = {
  'core.fsmonitor': 'false',
  'core.alternateRefsCommand': 'true',
  'credential.helper': '',
  'commit.gpgSign': 'false',
  'merge.verifySignatures': 'false',
  'submodule.recurse': 'false',
  // Where git knows this form, it also stops a hook that was added after the settings were read.
  ...Object.fromEntries(HOOK_EVENTS.map((event) => [`hook.${event}.enabled`, 'false'])),
};

/** No ssh, proxy command or remote helper, and no program to ask for a password. */
export const NO_PROGRAMS_ENV = { GIT_ALLOW_PROTOCOL: 'http:https', GIT_ASKPASS: '' };

/** Settings under names of the repository's own choosing, and the value that makes each harmless. */
const NAMED_PROGRAMS: [key: RegExp, harmless: string][] = [
  [/^filter\..*\.(clean|smudge|process)$/s, ''],
  [/^filter\..*\.required$/s, 'false'],
  [/^merge\..*\.driver$/s, 'false'],
  [/^branch\..*\.mergeoptions$/s, ''],
  // An empty event clears the hook's list of events.
  [/^hook\..*\.event$/s, ''],
];

export function overridesFor(settings: GitSettings): Record<string, string> {
  const pairs = [...settings.keys()].flatMap((key) =>
    NAMED_PROGRAMS.filter(([pattern]) => pattern.test(key)).map(([, harmless]): [string, string] => [key, harmless]),
  );
  return Object.fromEntries(pairs);
}

const LFS_FILTER = join(PACKAGE_ROOT, 'dist/git/worktrees/lfs-filter.js');

/**
 * Puts our own filter in the place of git-lfs, if the user's git runs that. `stores` are the repository's LFS objects
 * and the server's. A user who has told git-lfs to leave some files as pointers gets them all as pointers.
 */
export function lfsFilterFor(settings: GitSettings, stores: [local: string, server: string]): Record<string, string> {
  const skips =
    /--skip/.test(settings.get('filter.lfs.process') ?? settings.get('filter.lfs.smudge') ?? '') ||
    Boolean(settings.get('lfs.fetchinclude') || settings.get('lfs.fetchexclude'));
  const command = [process.execPath, LFS_FILTER, ...(skips ? [] : stores)].map(shellWord).join(' ');
  return { 'filter.lfs.process': command, 'filter.lfs.required': 'true' };
}

export const NO_LFS_FILTER = { 'filter.lfs.process': '', 'filter.lfs.required': 'false' };
