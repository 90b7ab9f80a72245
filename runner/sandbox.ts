import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { inherited, runProgram, TRUST_VARIABLES } from './programs';
import { PROXY_VARIABLES } from './proxy';
import { mountsFor, shownToRuns } from './visible';

/** The directories of one run, on the host. */
export interface Workspace {
  checkout: string;
  home: string;
  tmp: string;
  /** Only with `--cache`. */
  cache?: string;
}

export async function makeWorkspace(directory: string): Promise<Workspace> {
  const workspace = {
    checkout: join(directory, 'checkout'),
    home: join(directory, 'home'),
    tmp: join(directory, 'tmp'),
  };
  await Promise.all(Object.values(workspace).map((part) => mkdir(part, { recursive: true })));
  return workspace;
}

/** How to start a program for a run. The program and its arguments go after `argv`, and start in the checkout. */
export interface Launch {
  argv: string[];
  env: NodeJS.ProcessEnv;
  /** Whether the run's only way out is the runner's proxy. */
  proxied?: boolean;
}

export type Sandbox = (workspace: Workspace, network: boolean) => Promise<Launch>;

const INSIDE = { checkout: '/checkout', home: '/scratch', tmp: '/tmp', cache: '/cache' };
const NOBODY = 65534;

/** A run's whole environment. None of the runner's other variables reaches it. */
function variablesFor({ checkout, home, tmp, cache }: Workspace, network: boolean): NodeJS.ProcessEnv {
  return {
    ...inherited('PATH', 'LANG', 'TZ', ...(network ? TRUST_VARIABLES : [])),
    CI: 'true',
    HOME: home,
    TMPDIR: tmp,
    TRUNKLINE_CHECKOUT: checkout,
    ...(cache && { TRUNKLINE_CACHE: cache, XDG_CACHE_HOME: cache, npm_config_cache: `${cache}/npm` }),
  };
}

export interface BubblewrapOptions {
  program: string;
  /** Directories to show, read-only, beside the toolchain. */
  exposed: string[];
  /** Directories that stay unseen even if they lie inside one that is shown. */
  hidden: string[];
}

/** Gives each run its own processes, network and file system, in which it can write only its workspace. */
export function bubblewrap({ program, exposed, hidden }: BubblewrapOptions): Sandbox {
  const shown = shownToRuns(exposed);
  // Root owns the host's devices and private files even with no capabilities, so root's runs become `nobody`.
  const isRoot = process.getuid?.() === 0;
  const account = isRoot ? ['--cap-add', 'CAP_SETUID', '--cap-add', 'CAP_SETGID'] : ['--unshare-user'];
  const becomeNobody = ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups', '--inh-caps=-all'];

  return async ({ checkout, home, tmp, cache }, network) => {
    if (isRoot)
      await runProgram('chown', ['-RhP', `${NOBODY}:${NOBODY}`, checkout, home, tmp, ...(cache ? [cache] : [])]);
    const mounts = mountsFor(shown, hidden);
    const covered = mounts.filter(({ source }) => source === undefined).map(({ path }) => path);
    const argv = [
      program,
      ...['--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
      ...['--die-with-parent', '--new-session', '--cap-drop', 'ALL', ...account],
      ...['--proc', '/proc', '--dev', '/dev', '--bind', tmp, '/dev/shm', '--bind', tmp, INSIDE.tmp],
      // Left to itself, bubblewrap would make a mount's parents for their owner alone.
      ...mounts.flatMap(({ path, source }) => [
        ...['--dir', `${path.slice(0, path.lastIndexOf('/'))}/`],
        ...(source === undefined ? ['--tmpfs', path] : ['--ro-bind-try', source, path]),
      ]),
      ...['--bind', checkout, INSIDE.checkout, '--bind', home, INSIDE.home],
      ...(cache ? ['--bind', cache, INSIDE.cache] : []),
      ...[...covered, '/dev', '/'].flatMap((path) => ['--remount-ro', path]),
      ...['--chdir', INSIDE.checkout, '--', ...(isRoot ? becomeNobody : [])],
    ];
    const env = variablesFor({ ...INSIDE, cache: cache && INSIDE.cache }, network);
    return { argv, env: { ...env, ...(network && PROXY_VARIABLES) }, proxied: network };
  };
}

/** Leaves confinement to a shell command of the user's, which gets the program to run as further arguments. */
export function wrapped(command: string): Sandbox {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TRUNKLINE_')));
  return ({ checkout, cache }, network) =>
    Promise.resolve({
      argv: ['/bin/sh', '-c', `${command.trim()} "$@"`, 'wrap'],
      env: {
        ...env,
        TRUNKLINE_CHECKOUT: checkout,
        TRUNKLINE_CACHE: cache,
        TRUNKLINE_NETWORK: network ? '1' : undefined,
      },
    });
}

export const unconfined: Sandbox = (workspace, network) =>
  Promise.resolve({ argv: [], env: variablesFor(workspace, network) });
