import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run, scratch, type RunOptions } from './basics';

/** Contents by path; null deletes. */
export type Files = Record<string, string | Buffer | null>;

/** The server tells commits apart by their author dates, so no two get the same one, however fast the machine is. */
let authorSeconds = Math.floor(Date.now() / 1000) - 86_400;

/** A working directory, driven by stock git. */
export class Clone {
  constructor(readonly dir: string) {}

  /** A repository that came from no server. */
  static async init(origin?: string) {
    const clone = new Clone(scratch('repo'));
    await clone.git('init', '--quiet', '--initial-branch=main');
    if (origin) await clone.git('remote', 'add', 'origin', origin);
    return clone;
  }

  static async from(url: string, ...flags: string[]) {
    const clone = new Clone(scratch('clone'));
    await clone.git('clone', '--quiet', ...flags, url, '.');
    return clone;
  }

  run(args: string[], options: RunOptions = {}) {
    const env = { GIT_AUTHOR_DATE: `${authorSeconds++} +0000`, ...options.env };
    return run('git', args, { cwd: this.dir, ...options, env });
  }

  /** Gives `{ok, stdout, stderr}` and never throws. */
  tryGit(...args: string[]) {
    return this.run(args);
  }

  /** Gives what git printed, and throws if it failed. */
  async git(...args: string[]) {
    const { ok, stdout, stderr } = await this.run(args);
    if (!ok) throw new Error(`git ${args.join(' ')}: ${stderr}`);
    return stdout.trimEnd();
  }

  async lines(...args: string[]) {
    return (await this.git(...args)).split('\n').filter(Boolean);
  }

  head(revision = 'HEAD') {
    return this.git('rev-parse', revision);
  }

  write(files: Files) {
    for (const [name, content] of Object.entries(files)) {
      const path = join(this.dir, name);
      if (content === null) {
        rmSync(path, { recursive: true });
      } else {
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, content);
      }
    }
  }

  /** Gives the new commit's id. */
  async commit(files: Files, message = `Change ${Object.keys(files).slice(0, 3).join(', ')}`) {
    this.write(files);
    await this.git('add', '--all');
    await this.git('commit', '--quiet', '--allow-empty', '--message', message);
    return this.head();
  }

  /** Never throws. `refusal` is the server's code, and `operationId` the last operation that it named. */
  async tryPush(refspec = 'HEAD:refs/heads/main', ...flags: string[]) {
    const result = await this.tryGit('push', ...flags, 'origin', refspec);
    const operationIds = [...result.stderr.matchAll(/remote: operation (\w+)/g)].map(([, id]) => id);
    const refusal = result.ok ? undefined : /\(([A-Z_]{4,})\)/.exec(result.stderr)?.[1];
    return { ...result, operationIds, operationId: operationIds.at(-1), refusal };
  }

  async push(refspec?: string, ...flags: string[]) {
    const result = await this.tryPush(refspec, ...flags);
    if (!result.ok) throw new Error(`git push: ${result.stderr}`);
    return result;
  }

  /** Gives the new commit's id. */
  async commitAndPush(files: Files, message?: string) {
    const commit = await this.commit(files, message);
    await this.push();
    return commit;
  }
}
