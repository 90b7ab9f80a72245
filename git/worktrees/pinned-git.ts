import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { simpleGit } from 'simple-git';
import type { ByteString } from '../../core/text';
import { PACKAGE_ROOT } from '../../runtime/files';
import { gitEnvironment, GitError, type GitResult } from '../process';
import type { Pin } from './pins';
import { lfsFilterFor, NO_LFS_FILTER, NO_PROGRAMS, NO_PROGRAMS_ENV, overridesFor, type GitSettings } from './programs';

const GUARDIAN = join(PACKAGE_ROOT, 'git/worktrees/guardian.sh');

/** A checkout's settings may neither start a program as the server's account nor make git overlook a change. */
const CONFIG = { ...NO_PROGRAMS, 'core.ignoreStat': 'false', 'core.untrackedCache': 'false' };
const ENV = { ...NO_PROGRAMS_ENV, GIT_OPTIONAL_LOCKS: '0' };
const FINDS_USER_SETTINGS = /^(HOME|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;

interface Options {
  timeoutSeconds: number;
  /** The directory of the server's LFS objects. */
  lfsDir: string;
  config?: Record<string, string>;
  env?: Record<string, string>;
  /** The settings that `git config` may change. simple-git refuses any other that looks as if it named a program. */
  writes?: string[];
}

/** Git in a repository that other people can write to, reached through directories that are held open. */
export class PinnedGit {
  private constructor(
    private readonly cwd: Pin,
    private readonly options: Options,
    /** What `settings` has read, for each git dir and work tree: an `includeIf` can give each its own. */
    private readonly known = new Map<string, Promise<GitSettings>>(),
  ) {}

  /** For refs, objects and the list of worktrees. */
  static inFamily(commonDir: Pin, options: Pick<Options, 'timeoutSeconds' | 'lfsDir'>): PinnedGit {
    return new PinnedGit(commonDir, { ...options, config: CONFIG, env: ENV }).inRepository(commonDir);
  }

  with({ timeoutSeconds = this.options.timeoutSeconds, config, env }: Partial<Options>, cwd = this.cwd): PinnedGit {
    const { options } = this;
    const merged = { config: { ...options.config, ...config }, env: { ...options.env, ...env } };
    return new PinnedGit(cwd, { ...options, timeoutSeconds, ...merged }, this.known);
  }

  writing(...keys: string[]): PinnedGit {
    return new PinnedGit(this.cwd, { ...this.options, writes: keys }, this.known);
  }

  /** For another repository, such as a submodule. */
  inRepository(commonDir: Pin): PinnedGit {
    return this.with(
      { config: NO_LFS_FILTER, env: { GIT_DIR: commonDir.via, GIT_COMMON_DIR: commonDir.via } },
      commonDir,
    );
  }

  /** For one checkout's HEAD and refs. */
  inGitDir(gitDir: Pin): PinnedGit {
    return this.with({ env: { GIT_DIR: gitDir.via } });
  }

  /** For one checkout's files. Its filters are off, but LFS files are what they are to the user's git. */
  async inWorkTree({ gitDir, workTree }: { gitDir: Pin; workTree: Pin }): Promise<PinnedGit> {
    const git = this.with({ env: { GIT_DIR: gitDir.via, GIT_WORK_TREE: workTree.via } }, workTree);
    const settings = await git.settings();
    const local = `${this.options.env?.GIT_COMMON_DIR}/lfs/objects`;
    const usesLfs = settings.has('filter.lfs.process') || settings.has('filter.lfs.clean') || existsSync(local);
    return usesLfs ? git.with({ config: lfsFilterFor(settings, [local, this.options.lfsDir]) }) : git;
  }

  get filtersLfs(): boolean {
    return Boolean(this.options.config?.['filter.lfs.process']);
  }

  /** The settings that the user's git has here, the account's and the machine's too, as they were when first asked. */
  settings(): Promise<GitSettings> {
    const { GIT_DIR, GIT_WORK_TREE } = this.options.env ?? {};
    const place = `${GIT_DIR} ${GIT_WORK_TREE}`;
    const settings = this.known.get(place) ?? this.readSettings();
    this.known.set(place, settings);
    return settings;
  }

  private async readSettings(): Promise<GitSettings> {
    const inherited = Object.entries(process.env).filter(([name]) => FINDS_USER_SETTINGS.test(name));
    const env = { PATH: process.env.PATH, LC_ALL: 'C', ...Object.fromEntries(inherited), ...this.options.env };
    const result = await this.start(['config', '--list', '--null'], env as Record<string, string>);
    if (result.exitCode !== 0) throw new GitError('config', result);
    const entries = result.stdout.toString().split('\0');
    const settings: GitSettings = new Map();
    for (const [key = '', ...value] of entries.map((entry) => entry.split('\n'))) settings.set(key, value.join('\n'));
    if (Object.keys(overridesFor(settings)).some((key) => key.includes('\ufffd'))) {
      throw new GitError('config', { exitCode: 1, stderr: "a driver's or a hook's name is not UTF-8" });
    }
    return settings;
  }

  /** Runs git to its end, whatever its exit code. One that was killed gives -1. */
  async try(...args: string[]): Promise<GitResult> {
    const config = { ...overridesFor(await this.settings()), ...this.options.config };
    return this.start(args, gitEnvironment({ config, env: this.options.env }));
  }

  private async start(args: string[], env: Record<string, string>): Promise<GitResult> {
    const { timeoutSeconds, writes = [] } = this.options;
    const given = Object.entries(env).flatMap(([name, key]) => (name.startsWith('GIT_CONFIG_KEY_') ? [key] : []));
    let result: GitResult | undefined;
    const abort = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
    await simpleGit({
      baseDir: this.cwd.via,
      binary: ['setsid', GUARDIAN],
      abort,
      completion: { onExit: false },
      // The environment and the settings are all made here, and none comes from a request.
      allowEnvironment: Object.keys(env),
      allowConfig: [...given, ...writes],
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
