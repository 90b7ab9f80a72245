import { spawnSync } from 'node:child_process';
import { UserError } from '../../core/user-error';
import { adminTokenFile, DEFAULT_DATA_DIR, readIfThere, urlFile } from '../data-dir';

export interface Location {
  /** With no path: `http://127.0.0.1:7420`. */
  url: string;
  token?: string;
  /** The monorepo directory that the current clone is of, if it is a clone from this server. */
  clonePath?: string;
}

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
 * Finds the server from flags, variables, the current clone's remote, or the local data directory.
 * A token found beside one address is never sent to another.
 */
export function locateServer(flags: { url?: string; token?: string; data?: string }): Location {
  const { env } = process;
  const named = flags.url ?? (env.TRUNKLINE_URL || undefined);
  const given = parseUrl(named);
  if (named && !given) throw new UserError('--url and TRUNKLINE_URL take an address such as http://127.0.0.1:7420');
  const dataDir = flags.data ?? (env.TRUNKLINE_DATA || DEFAULT_DATA_DIR);
  const local = parseUrl(readIfThere(urlFile(dataDir)));
  const remote = parseUrl(askGit(['config', 'remote.origin.url']));
  // Beside a data directory, a remote with no token is more likely that of the server's own source code.
  const url = (given ?? (local && (flags.data ?? !remote?.token) ? local : remote))?.url;
  if (!url)
    throw new UserError('No server found. Give --url or TRUNKLINE_URL, or run this in a clone or beside .trunkline.');
  const clone = remote?.url === url ? remote : undefined;
  const token =
    flags.token ??
    (env.TRUNKLINE_TOKEN || given?.token || clone?.token) ??
    (local?.url === url ? readIfThere(adminTokenFile(dataDir)) : undefined) ??
    /^password=(.*)$/m.exec(askGit(['credential', 'fill'], `url=${url}\n\n`))?.[1];
  return { url, token: token?.trim(), clonePath: clone?.clonePath };
}
