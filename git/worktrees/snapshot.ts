import { copyFileSync, existsSync, lstatSync, readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Oid } from '../../core/oid';
import { fromBytes, type ByteString } from '../../core/text';
import type { PinnedGit } from './pinned-git';
import type { Checkout } from './pins';
import { NO_LFS_FILTER } from './programs';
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

  /** Submodules whose directories are not empty. */
  filledSubmodules(): ByteString[] {
    const { workTree } = this.checkout;
    const isFilled = (name: ByteString): boolean =>
      holds(workTree, name) &&
      lstatSync(pathIn(workTree, name)).isDirectory() &&
      readdirSync(pathIn(workTree, name)).length > 0;
    return this.entries.filter(({ mode, name }) => mode === GITLINK && isFilled(name)).map(({ name }) => name);
  }

  /** Repositories made inside this one that are not its submodules. A tree could hold only their commit ids. */
  async nestedRepositories(withIgnored: boolean): Promise<ByteString[]> {
    const others = await this.git.records('ls-files', '-z', '--others', ...(withIgnored ? [] : ['--exclude-standard']));
    return others.filter((name) => name.endsWith('/'));
  }

  async snapshot(conflicted: ByteString[], withIgnored: boolean): Promise<Snapshot> {
    const staging = this.withIndex('staged');
    const index = `${this.checkout.gitDir.via}/index`;
    if (existsSync(index)) {
      const { atime, mtime } = statSync(index);
      copyFileSync(index, join(this.scratch, 'staged'));
      utimesSync(join(this.scratch, 'staged'), atime, mtime);
    }
    // A tree cannot hold a conflict. The file itself, markers and all, is saved with the others.
    await this.runOn(staging, conflicted, 'reset', '--quiet');
    const staged = await staging.run('write-tree');
    const adding = this.withIndex('files');
    await adding.run('read-tree', staged);
    const submodules = this.filledSubmodules().map(fromBytes);
    if (submodules.length > 0) {
      // Otherwise `git add` would run `git status` in each, with the filters that the submodule's settings name.
      await adding.run('update-index', '--add', '--', ...submodules);
      await adding.run('update-index', '--assume-unchanged', '--', ...submodules);
    }
    await adding.run('add', '--all', ...(withIgnored ? ['--force'] : []));
    if (adding.filtersLfs) await this.addLfsContent(adding, staged);
    return { staged, files: await adding.run('write-tree') };
  }

  /** A changed LFS file is saved whole: no store has its content, and `git lfs prune` would not keep it in one. */
  private async addLfsContent(git: PinnedGit, staged: Oid): Promise<void> {
    const changed = await git
      .with({ env: { GIT_LITERAL_PATHSPECS: '0' } })
      .records('diff-index', '--cached', '-z', '--name-only', '--diff-filter=d', staged, '--', ':(attr:filter=lfs)');
    await this.runOn(git.with({ config: NO_LFS_FILTER }), changed, 'add', '--renormalize');
  }

  private async runOn(git: PinnedGit, names: ByteString[], ...command: string[]): Promise<void> {
    if (names.length === 0) return;
    const list = join(this.scratch, 'names');
    writeFileSync(list, names.join('\0'), 'latin1');
    await git.run(...command, `--pathspec-from-file=${list}`, '--pathspec-file-nul');
  }

  private withIndex(name: string): PinnedGit {
    const config = { 'core.sparseCheckout': 'false', 'core.splitIndex': 'false' };
    return this.git.with({ config, env: { GIT_INDEX_FILE: join(this.scratch, name) } });
  }
}
