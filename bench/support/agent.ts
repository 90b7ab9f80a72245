import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run, tryRun, type Ran, type RunOptions } from './run';

export interface Pushed extends Ran {
  /** The last operation that the server named. */
  operationId?: string;
  /** The server's code for a refusal. Git declines a stale push by itself, with none. */
  refusal?: string;
}

/** A clone, driven by stock git. Its name is the author of its commits. */
export class Agent {
  readonly identity: NodeJS.ProcessEnv;
  private readonly options: RunOptions;

  constructor(
    readonly name: string,
    readonly dir: string,
  ) {
    const email = `${name}@example.com`;
    this.identity = {
      GIT_AUTHOR_NAME: name,
      GIT_AUTHOR_EMAIL: email,
      GIT_COMMITTER_NAME: name,
      GIT_COMMITTER_EMAIL: email,
    };
    this.options = { cwd: dir, env: this.identity };
  }

  /** Clones into `parent/name`. */
  static async clone(url: string, parent: string, name: string, ...flags: string[]): Promise<Agent> {
    const dir = join(parent, name);
    await run('git', ['-c', 'init.defaultBranch=main', 'clone', '--quiet', ...flags, url, dir]);
    return new Agent(name, dir);
  }

  /** Gives what git printed, and throws if it failed. */
  git(...args: string[]): Promise<string> {
    return run('git', args, this.options);
  }

  tryGit(...args: string[]): Promise<Ran> {
    return tryRun('git', args, this.options);
  }

  write(files: Record<string, string | Buffer>): void {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.dir, name)), { recursive: true });
      writeFileSync(join(this.dir, name), content);
    }
  }

  async commit(files: Record<string, string | Buffer>, message: string): Promise<void> {
    this.write(files);
    await this.git('add', '--', ...Object.keys(files));
    await this.git('commit', '--quiet', '--message', message);
  }

  /** It does not throw for a refusal, or for a server that is down. */
  async push(ref = 'refs/heads/main'): Promise<Pushed> {
    const ran = await this.tryGit('push', 'origin', `HEAD:${ref}`);
    const operationId = [...ran.stderr.matchAll(/remote: operation (\w+)/g)].at(-1)?.[1];
    return { ...ran, operationId, refusal: ran.ok ? undefined : /\(([A-Z_]{4,})\)/.exec(ran.stderr)?.[1] };
  }

  pull(): Promise<Ran> {
    return this.tryGit('pull', '--quiet', '--rebase', 'origin', 'main');
  }
}
