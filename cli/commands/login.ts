import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { accountHelper, CHECKOUT_HELPER, CHECKOUT_TOKEN_FILE, helperKey, isOurHelper } from '../../core/credentials';
import { UserError } from '../../core/user-error';
import { Api, clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, fields } from '../client/format';
import { tryUserGit, userGit } from '../client/git';
import { DEFAULT_SERVER_KEY, locateServer, parseUrl } from '../client/locate';

interface LoginFlags extends ClientFlags {
  local?: true;
  stdin?: true;
}

/** Where one login is kept. */
interface Place {
  /** The flag of `git config`. */
  scope: '--global' | '--local';
  tokenFile: string;
  helper: string;
  name: string;
}

export function addLoginCommands(program: Command): void {
  clientCommand(program, 'login', 'save a token, so that git, git-lfs and trunkline need none in a URL')
    .option('--stdin', 'read the token from standard input')
    .option('--local', 'for this clone or worktree alone (default: for this account)')
    .addHelpText('after', examples('login --url http://127.0.0.1:7420', 'login --local --stdin < token-file'))
    .action(login);
  clientCommand(program, 'logout', 'forget the token that login saved; it stays valid until it is revoked')
    .option('--local', "that of this clone or worktree (default: the account's)")
    .addHelpText('after', examples('logout'))
    .action(logout);
  clientCommand(program, 'whoami', 'show which token is in use, and what it may do')
    .addHelpText('after', examples('whoami'))
    .action(async (flags: ClientFlags) => {
      const api = connect(flags);
      const { url } = api.location;
      print(flags, { url, ...(await api.call('GET /me')) }, ({ name, kind, roles, paths, readPaths, groups }) =>
        fields({
          server: url,
          name,
          kind,
          roles: roles.join(', '),
          paths: paths.join(', '),
          reads: readPaths.join(', '),
          groups: groups.join(', ') || undefined,
        }),
      );
    });
}

async function placeOf(url: string, { local }: LoginFlags): Promise<Place> {
  if (!local) {
    const settings = resolve(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'));
    const tokenFile = join(settings, 'trunkline', 'tokens', encodeURIComponent(url));
    return { scope: '--global', tokenFile, helper: accountHelper(tokenFile), name: 'this account' };
  }
  // A checkout has one token file, so it must never serve two servers.
  if (parseUrl(await originUrl())?.url !== url) throw new UserError(`With --local, run this in a clone from ${url}.`);
  const tokenFile = join(await userGit(['rev-parse', '--absolute-git-dir']), CHECKOUT_TOKEN_FILE);
  return { scope: '--local', tokenFile, helper: CHECKOUT_HELPER, name: 'this checkout' };
}

async function originUrl(): Promise<string> {
  return (await tryUserGit(['config', '--local', 'remote.origin.url'])).stdout.trim();
}

async function login(flags: LoginFlags): Promise<void> {
  const { url, token: found } = locateServer(flags, { withSaved: false });
  const place = await placeOf(url, flags);
  const token = (flags.stdin ? await text(process.stdin) : (found ?? (await askForToken(url)))).trim();
  if (!/^[!-~]+$/.test(token)) {
    throw new UserError(token ? 'A token is one word of ASCII, and that is not.' : 'No token was given.');
  }
  const requester = await new Api({ url, token }).call('GET /me');

  await saveSecret(place.tokenFile, token);
  // An empty helper sets aside the general ones, which may hold an older token or save a copy of this one.
  await userGit(['config', place.scope, '--replace-all', helperKey(url), '']);
  await userGit(['config', place.scope, '--add', helperKey(url), place.helper]);
  if (flags.local) await takeTokenOutOfOrigin();
  else await userGit(['config', '--global', '--replace-all', DEFAULT_SERVER_KEY, url]);

  const fromVariable = process.env.TRUNKLINE_TOKEN?.trim();
  if (fromVariable && fromVariable !== token) console.error('warning: TRUNKLINE_TOKEN is set, and is used instead.');
  print(
    flags,
    { url, ...requester, tokenFile: place.tokenFile },
    ({ name }) => `Logged in to ${url} as ${name}, for ${place.name}. The token is in ${place.tokenFile}`,
  );
}

/** With no output stream, readline shows nothing of what is typed. */
async function askForToken(url: string): Promise<string> {
  if (!process.stdin.isTTY) throw new UserError('No token was given. Set TRUNKLINE_TOKEN, or pipe it to --stdin.');
  const terminal = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(`Token for ${url}: `);
  const answer = await new Promise<string>((done) => terminal.once('line', done).once('close', () => done('')));
  terminal.close();
  process.stderr.write('\n');
  return answer;
}

/** Only its owner can read the file, and a git that reads it meanwhile gets the old token or the new. */
async function saveSecret(file: string, secret: string): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, `${secret}\n`, { mode: 0o600, flush: true });
    await rename(draft, file);
  } catch (error) {
    throw new UserError(`Cannot save the token: ${(error as Error).message}`);
  }
}

/** Git would prefer a token in the URL to the helper's. */
async function takeTokenOutOfOrigin(): Promise<void> {
  const { origin, pathname, username, password } = new URL(await originUrl());
  if (username || password) await userGit(['config', '--local', 'remote.origin.url', origin + pathname]);
}

async function logout(flags: LoginFlags): Promise<void> {
  const { url } = locateServer(flags, { withSaved: false });
  const { tokenFile, name } = await placeOf(url, flags);
  await rm(tokenFile, { force: true });
  // A repository's helper stays, since its other worktrees use it.
  if (!flags.local) {
    const helper = await tryUserGit(['config', '--global', helperKey(url)]);
    if (isOurHelper(helper.stdout)) await userGit(['config', '--global', '--unset-all', helperKey(url)]);
    await tryUserGit(['config', '--global', '--fixed-value', '--unset-all', DEFAULT_SERVER_KEY, url]);
  }
  print(flags, { url }, () => `Logged out of ${url}, for ${name}.`);
}
