import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { urlPathOf, type RepoPath } from '../../core/paths';
import { EXIT } from '../../core/refusal-codes';
import { UserError } from '../../core/user-error';
import type { Location } from './locate';

export interface UserGitOptions {
  cwd?: string;
  /** Lets git in to this server. The token travels in the environment, where other users cannot see it. */
  server?: Location;
  /** Shows git's progress and the server's messages as they come. */
  show?: boolean;
}

export interface UserGitResult {
  ok: boolean;
  stdout: string;
  stderr: string;
}

export function gitUrl({ url }: Location, path: RepoPath): string {
  return url + urlPathOf(path);
}

/** Runs git as the user would, with their own settings. */
export async function tryUserGit(args: string[], { cwd, server, show }: UserGitOptions = {}): Promise<UserGitResult> {
  const env: NodeJS.ProcessEnv = {
    ...process.env,
    GIT_TERMINAL_PROMPT: server ? '0' : process.env.GIT_TERMINAL_PROMPT,
  };
  if (server?.token) {
    const index = Number(env.GIT_CONFIG_COUNT ?? 0);
    env[`GIT_CONFIG_KEY_${index}`] = `http.${server.url}/.extraHeader`;
    env[`GIT_CONFIG_VALUE_${index}`] = `Authorization: Bearer ${server.token}`;
    env.GIT_CONFIG_COUNT = String(index + 1);
  }
  const child = spawn('git', args, { cwd, env, stdio: ['inherit', 'pipe', 'pipe'] });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    output.stderr += text;
    if (show) process.stderr.write(text);
  });
  const [exitCode] = (await once(child, 'close').catch((error: Error) => {
    throw new UserError(`Cannot run git: ${error.message}`);
  })) as [number | null];
  return { ok: exitCode === 0, ...output };
}

/** Gives what git printed, without its last newline. */
export async function userGit(args: string[], options: UserGitOptions = {}): Promise<string> {
  const { ok, stdout, stderr } = await tryUserGit(args, options);
  if (!ok) throw new UserError(options.show ? `git ${args[0]} failed.` : stderr.trim() || `git ${args[0]} failed.`);
  return stdout.trimEnd();
}

export interface Pushed {
  ok: boolean;
  /** Every operation that the server named, in order. */
  operationIds: string[];
  /** The refusal's code, if the server refused. */
  code?: string;
  stderr: string;
}

/** Pushes, and reads the server's answer. It throws if there was none. */
export async function pushTo(
  url: string,
  refspec: string | string[],
  pushOptions: string[],
  options: UserGitOptions,
): Promise<Pushed> {
  const progress = process.stderr.isTTY ? ['--progress'] : [];
  const flags = [...progress, ...pushOptions.map((option) => `--push-option=${option}`)];
  const args = ['push', '--porcelain', '--no-follow-tags', ...flags, '--', url, ...[refspec].flat()];
  const { ok, stdout, stderr } = await tryUserGit(args, { show: true, ...options });
  const [, code] =
    /\[remote rejected\] \(([A-Z_]+)/.exec(stdout) ?? /^remote: \S.*\(([A-Z_]+)\)\s*$/m.exec(stderr) ?? [];
  if (!ok && !code)
    throw new UserError(
      /could not read Username/.test(stderr)
        ? 'The server needs a valid token. Run: trunkline login'
        : 'git push failed.',
    );
  const operationIds = [...stderr.matchAll(/^remote: operation (\w+)/gm)].map(([, id = '']) => id);
  return { ok, operationIds, code: ok ? undefined : code, stderr };
}

/** An exception to the catalogue: every failed push exits as refused, unless its outcome is unknown. */
export function exitCodeOfPush(code: string | undefined): number {
  return code === 'OUTCOME_UNKNOWN' ? EXIT.error : EXIT.refused;
}
