import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { InvalidArgumentError, type Command } from 'commander';
import { Trunkline, type Send } from '../../client';
import { childOf, type RepoPath } from '../../core/paths';
import { shellWord } from '../../core/text';
import { UserError } from '../../core/user-error';
import { locateServer, type Location } from './locate';

export interface ClientFlags {
  url?: string;
  token?: string;
  data?: string;
  json?: boolean;
}

/** Adds a command that talks to the server. `usage` is its name and arguments, such as `show <id>`. */
export function clientCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .optionsGroup('Connection and output:')
    .option(
      '--url <url>',
      "the server (default: TRUNKLINE_URL, this clone's remote, the data directory's, or the last login's)",
    )
    .option('--token <token>', 'prefer TRUNKLINE_TOKEN, which other users of this machine cannot see')
    .option('--data <dir>', "a local server's data directory (default: .trunkline)")
    .option('--json', 'print JSON, for programs')
    .optionsGroup('Options:')
    .hook('preAction', () => void process.stdout.on('error', endIfReaderHasGone));
}

/** Exits quietly when standard output is closed, as by `| head`. */
function endIfReaderHasGone(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
}

export function connect(flags: ClientFlags): Api {
  return new Api(locateServer(flags));
}

/** Prints the value as JSON for programs, or `forPeople` of it. */
export function print<T>({ json }: ClientFlags, value: T, forPeople: (value: T) => string): void {
  console.log(json ? JSON.stringify(value, null, 2) : forPeople(value));
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It takes a whole number.');
  return Number(text);
}

const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

export function inSeconds(text: string): number {
  const [, count, unit = 's'] = /^(\d{1,9})([smhd])?$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('It takes a time such as 90s, 30m, 12h or 7d.');
  return Number(count) * (SECONDS_IN[unit] ?? 1);
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** In place of `fetch`, which gives up on an answer that takes five minutes, as `gc` or `--wait` can. */
const sendPatiently: Send = (url, { method, headers, body }) =>
  new Promise((resolve, reject) => {
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { method, headers, agent: false });
    request.on('error', reject).on('response', (response) => {
      const get = (name: string): string | null => response.headers[name.toLowerCase()]?.toString() ?? null;
      resolve({ status: response.statusCode ?? 0, headers: { get }, body: response });
    });
    request.end(body);
  });

/** The client, and where its server was found. */
export class Api extends Trunkline {
  constructor(readonly location: Location) {
    super({ ...location, retries: 0, send: sendPatiently });
  }
}

/** Connects for a command about this path. In a clone, a relative one would silently guard the wrong place. */
export function connectFor(path: string | undefined, flags: ClientFlags): Api {
  const api = connect(flags);
  const { clonePath } = api.location;
  if (path === undefined || path.startsWith('/') || clonePath === undefined) return api;
  const meant = path === '.' ? clonePath : childOf(clonePath as RepoPath, path);
  throw new UserError(`Give the path from the monorepo's root, such as ${shellWord(meant)}.`);
}
