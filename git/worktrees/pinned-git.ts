import { join } from 'node:path';
import { simpleGit } from 'simple-git';
import type { ByteString } from '../../core/text';
import { PACKAGE_ROOT } from '../../runtime/files';
import { gitEnvironment, GitError, type GitResult } from '../process';
import type { Pin } from './pins';

const GUARDIAN = join(PACKAGE_ROOT, 'git/worktrees/guardian.sh');

/** A checkout's settings may neither start a program as the server's account nor make git overlook a change. */
const CONFIG = {
  'core.fsmonitor': 'false',
  'core.alternateRefsCommand': 'true',
  'core.ignoreStat': 'false',
  'core.untrackedCache': 'false',
  'credential.helper': '',
  'commit.gpgSign': 'false',
  'merge.verifySignatures': 'false',
  'submodule.recurse': 'false',
};
const ENV = { GIT_ALLOW_PROTOCOL: 'http:https', GIT_ASKPASS: '', GIT_OPTIONAL_LOCKS: '0' };

/** Settings under names of the checkout's own choosing, and what each is replaced by. */
const NAMED_PROGRAMS =
  '^(filter\\..*\\.(clean|smudge|process|required)|merge\\..*\\.driver|branch\\..*\\.mergeoptions)$';
const harmlessValue = (key: string): string => (/\.(required|driver)$/.test(key) ? 'false' : '');

interface Options {
  timeoutSeconds: number;
  config?: Record<string, string>;
  env?: Record<string, string>;
}

/** Git in a repository that other people can write to, reached through directories that are held open. */
export class PinnedGit {
  private constructor(
    private readonly cwd: Pin,
    private readonly options: Options,
  ) {}

  /** For refs, objects and the list of worktrees. */
  static inFamily(commonDir: Pin, timeoutSeconds: number): PinnedGit {
    const env = { ...ENV, GIT_DIR: commonDir.via, GIT_COMMON_DIR: commonDir.via };
    return new PinnedGit(commonDir, { timeoutSeconds, config: CONFIG, env });
  }

  with({ timeoutSeconds = this.options.timeoutSeconds, config, env }: Partial<Options>, cwd = this.cwd): PinnedGit {
    const { options } = this;
    return new PinnedGit(cwd, {
      timeoutSeconds,
      config: { ...options.config, ...config },
      env: { ...options.env, ...env },
    });
  }

  /** For one checkout's HEAD and refs. */
  inGitDir(gitDir: Pin): PinnedGit {
    return this.with({ env: { GIT_DIR: gitDir.via } });
  }

  /** For one checkout's files, with its filters and merge drivers turned off. */
  async inWorkTree({ gitDir, workTree }: { gitDir: Pin; workTree: Pin }): Promise<PinnedGit> {
    const git = this.with({ env: { GIT_DIR: gitDir.via, GIT_WORK_TREE: workTree.via } }, workTree);
    const keys = (await git.ask('config', '--null', '--name-only', '--get-regexp', NAMED_PROGRAMS)) ?? '';
    if (keys.includes('\ufffd')) throw new GitError('config', { exitCode: 1, stderr: "a driver's name is not UTF-8" });
    const pairs = keys.split('\0').flatMap((key): [string, string][] => (key ? [[key, harmlessValue(key)]] : []));
    return git.with({ config: Object.fromEntries(pairs) });
  }

  /** Runs git to its end, whatever its exit code. One that was killed gives -1. */
  async try(...args: string[]): Promise<GitResult> {
    const { timeoutSeconds } = this.options;
    const env = gitEnvironment(this.options);
    let result: GitResult | undefined;
    const abort = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
    await simpleGit({
      baseDir: this.cwd.via,
      binary: ['setsid', GUARDIAN],
      abort,
      completion: { onExit: false },
      // The environment and the settings are all made here, and none comes from a request.
      allowEnvironment: Object.keys(env),
      allowConfig: Object.entries(env).flatMap(([name, key]) => (name.startsWith('GIT_CONFIG_KEY_') ? [key] : [])),
      unsafe: { allowUnsafeCustomBinary: true, allowUnsafePack: true },
      // By itself simple-git takes a silent failure for success, and decodes names that are not UTF-8.
      errors: (_, { exitCode, stdOut, stdErr }) => {
        const stderr = abort.aborted ? `it took over ${timeoutSeconds} seconds` : Buffer.concat(stdErr).toString();
        result = { exitCode: exitCode ?? -1, stdout: Buffer.concat(stdOut), stderr: stderr.trim() };
        return undefined;
      },
    })
      .env(env)
      .raw(args);
    if (!result) throw new Error(`git ${args[0]} gave no result`);
    return result;
  }

  /** Gives what git printed, without its last newline. */
  async run(...args: string[]): Promise<string> {
    return (await this.bytes(args)).toString().trimEnd();
  }

  /** For a question that git answers with exit code 1 when the answer is no. That gives undefined. */
  async ask(...args: string[]): Promise<string | undefined> {
    const result = await this.try(...args);
    if (result.exitCode === 1) return undefined;
    if (result.exitCode !== 0) throw new GitError(args[0] ?? '', result);
    return result.stdout.toString().trimEnd();
  }

  async lines(...args: string[]): Promise<string[]> {
    return (await this.run(...args)).split('\n').filter(Boolean);
  }

  /** For a command that is given `-z`. */
  async records(...args: string[]): Promise<ByteString[]> {
    return (await this.bytes(args)).toString('latin1').split('\0').filter(Boolean);
  }

  commitAt(revision: string): Promise<string | undefined> {
    return this.ask('rev-parse', '--quiet', '--verify', '--end-of-options', `${revision}^{commit}`);
  }

  private async bytes(args: string[]): Promise<Buffer> {
    const result = await this.try(...args);
    if (result.exitCode !== 0) throw new GitError(args[0] ?? '', result);
    return result.stdout;
  }
}
