import { spawnSync } from 'node:child_process';
import { helperKey, isOurHelper } from '../../core/credentials';
import { UserError } from '../../core/user-error';
import { adminTokenFile, DEFAULT_DATA_DIR, readIfThere, urlFile } from '../data-dir';

export interface Location {
  /** With no path: `http://127.0.0.1:7420`. */
  url: string;
  token?: string;
  /** The monorepo directory that the current clone is of, if it is a clone from this server. */
  clonePath?: string;
}

/** In the account's git settings: the server of the last `trunkline login`. */
export const DEFAULT_SERVER_KEY = 'trunkline.url';

function askGit(args: string[], input?: string): string {
  const env = { ...process.env, GIT_TERMINAL_PROMPT: '0', GIT_ASKPASS: '' };
  return spawnSync('git', args, { input, env, encoding: 'utf8' }).stdout?.trim() ?? '';
}

export function parseUrl(text: string | undefined): Location | undefined {
  if (!text || !/^https?:\/\//.test(text) || !URL.canParse(text)) return undefined;
  const { origin, password, pathname } = new URL(text);
  const clonePath = decodeURIComponent(pathname).replace(/(\.git)?\/*$/, '') || '/';
  return { url: origin, token: decodeURIComponent(password) || undefined, clonePath };
}

/**
 * Finds the server from flags, variables, the current clone's remote, the local data directory, or the last login.
 * A token found beside one address is never sent to another. `withSaved` also asks git's credential helpers.
 */
export function locateServer(
  flags: { url?: string; token?: string; data?: string },
  { withSaved = true } = {},
): Location {
  const { env } = process;
  const named = flags.url ?? (env.TRUNKLINE_URL || undefined);
  const given = parseUrl(named);
  if (named && !given) throw new UserError('--url and TRUNKLINE_URL take an address such as http://127.0.0.1:7420');
  const dataDir = flags.data ?? (env.TRUNKLINE_DATA || DEFAULT_DATA_DIR);
  const local = parseUrl(readIfThere(urlFile(dataDir)));
  const remote = parseUrl(askGit(['config', 'remote.origin.url']));
  // Beside a data directory, a remote with no token and no login is more likely that of the server's own source code.
  const prefersClone =
    local && remote && !flags.data && (remote.token ?? isOurHelper(askGit(['config', helperKey(remote.url)])));
  const url = (given ?? (prefersClone ? remote : local) ?? remote ?? parseUrl(askGit(['config', DEFAULT_SERVER_KEY])))
    ?.url;
  if (!url) {
    throw new UserError('No server found. Give --url or TRUNKLINE_URL, or run this in a clone or beside .trunkline.');
  }
  const clone = remote?.url === url ? remote : undefined;
  const saved = (): string | undefined =>
    withSaved ? /^password=(.*)$/m.exec(askGit(['credential', 'fill'], `url=${url}\n\n`))?.[1] : undefined;
  const admin = (): string | undefined => (local?.url === url ? readIfThere(adminTokenFile(dataDir)) : undefined);
  const token =
    flags.token ??
    (env.TRUNKLINE_TOKEN || given?.token || clone?.token) ??
    // In a clone, a command acts as git would there.
    (clone && prefersClone ? (saved() ?? admin()) : (admin() ?? saved()));
  return { url, token: token?.trim(), clonePath: clone?.clonePath };
}
