import { copyFileSync, existsSync, lstatSync, readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Oid } from '../../core/oid';
import type { ByteString } from '../../core/text';
import type { PinnedGit } from './pinned-git';
import type { Checkout } from './pins';
import { holds, pathIn } from './state';

/** A checkout's index and files, as trees. */
export interface Snapshot {
  staged: Oid;
  files: Oid;
}

const GITLINK = '160000';
/** Files are saved as they are, and are on stable storage before the originals go. */
export const SAVING = { 'core.autocrlf': 'false', 'core.safecrlf': 'false', 'core.fsync': 'objects,reference' };

/** Looks for what `git status` does not show, and saves files. It never writes the checkout's own index. */
export class Surveyor {
  private constructor(
    private readonly git: PinnedGit,
    private readonly checkout: Checkout,
    private readonly scratch: string,
    private readonly entries: { tag: string; mode: string; name: ByteString }[],
  ) {}

  static async of(git: PinnedGit, checkout: Checkout, scratch: string): Promise<Surveyor> {
    const entries = (await git.records('ls-files', '-z', '-v', '--stage')).map((record) => ({
      tag: record.charAt(0),
      mode: record.slice(2, 8),
      name: record.slice(record.indexOf('\t') + 1),
    }));
    return new Surveyor(git.with({ config: SAVING }), checkout, scratch, entries);
  }

  /** Changed files that are marked assume-unchanged or skip-worktree. */
  async hiddenChanges(): Promise<ByteString[]> {
    const marked = this.entries.filter(({ tag, name }) => /[a-zS]/.test(tag) && holds(this.checkout.workTree, name));
    if (marked.length === 0) return [];
    const git = this.withIndex('unmarked');
    await git.run('read-tree', 'HEAD');
    await git.run('update-index', '-q', '--ignore-submodules', '--refresh');
    const changed = new Set(await git.records('diff-files', '-z', '--name-only', '--ignore-submodules'));
    return marked.map(({ name }) => name).filter((name) => changed.has(name));
  }

  /** Submodules in use, and repositories made inside this one. A tree could hold only their commit ids. */
  async nestedRepositories(withIgnored: boolean): Promise<ByteString[]> {
    const { workTree, gitDir } = this.checkout;
    const isFilled = (name: ByteString): boolean =>
      holds(workTree, name) &&
      lstatSync(pathIn(workTree, name)).isDirectory() &&
      readdirSync(pathIn(workTree, name)).length > 0;
    const others = await this.git.records('ls-files', '-z', '--others', ...(withIgnored ? [] : ['--exclude-standard']));
    return [
      ...this.entries.filter(({ mode, name }) => mode === GITLINK && isFilled(name)).map(({ name }) => name),
      ...others.filter((name) => name.endsWith('/')),
      ...(holds(gitDir, 'modules') ? [`${gitDir.path}/modules`] : []),
    ];
  }

  async snapshot(conflicted: ByteString[], withIgnored: boolean): Promise<Snapshot> {
    const staging = this.withIndex('staged');
    const index = `${this.checkout.gitDir.via}/index`;
    if (existsSync(index)) {
      const { atime, mtime } = statSync(index);
      copyFileSync(index, join(this.scratch, 'staged'));
      utimesSync(join(this.scratch, 'staged'), atime, mtime);
    }
    if (conflicted.length > 0) {
      // A tree cannot hold a conflict. The file itself, markers and all, is saved with the others.
      const names = join(this.scratch, 'conflicted');
      writeFileSync(names, conflicted.join('\0'), 'latin1');
      await staging.run('reset', '--quiet', `--pathspec-from-file=${names}`, '--pathspec-file-nul');
    }
    const staged = await staging.run('write-tree');
    const adding = this.withIndex('files');
    await adding.run('read-tree', staged);
    await adding.run('add', '--all', ...(withIgnored ? ['--force'] : []));
    return { staged, files: await adding.run('write-tree') };
  }

  private withIndex(name: string): PinnedGit {
    const config = { 'core.sparseCheckout': 'false', 'core.splitIndex': 'false' };
    return this.git.with({ config, env: { GIT_INDEX_FILE: join(this.scratch, name) } });
  }
}
