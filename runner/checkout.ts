import { randomUUID } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT, urlPathOf, type RepoPath } from '../core/paths';
import { fillLfsFiles, POINTER_LINE, type Origin } from './lfs';
import { inherited, removeTree, runProgram, TRUST_VARIABLES, type ProgramOptions } from './programs';

/** Nothing is ever removed from an object cache, so after this many checkouts an empty one takes its place. */
const CHECKOUTS_PER_CACHE = 2_000;
/** How many other footprints the first fetch of a new one offers as already held. */
const OFFERED_FOOTPRINTS = 8;

export interface Wanted {
  commit: string;
  /** The directory to fetch from, if not the root. */
  origin?: string;
  footprint: readonly string[];
  /** Whether the commit's parent is needed too. */
  incremental: boolean;
}

interface ObjectCache {
  directory: string;
  /** For each footprint, the commit that was last fetched whole. */
  held: Map<string, string>;
  /** For each footprint, its first fetch. Others wait for it, or each would fetch the same files. */
  firstFetches: Map<string, Promise<unknown>>;
  checkouts: number;
  users: number;
}

type Git = (args: string[], options?: ProgramOptions) => Promise<Buffer>;

/** Makes checkouts through one object cache. Each gets its own copy of just its objects, so none shows another's. */
export class Checkouts {
  private cache: ObjectCache;

  constructor(
    private readonly origin: Origin,
    private readonly directory: string,
  ) {
    this.cache = this.emptyCache();
  }

  /** Fills an empty directory. Gives the LFS files that were left as pointers, since the server lacks them. */
  async make(wanted: Wanted, checkout: string, signal: AbortSignal): Promise<string[]> {
    const { cache } = this;
    if (++cache.checkouts === CHECKOUTS_PER_CACHE) this.cache = this.emptyCache();
    cache.users++;
    try {
      return await this.fill(cache, wanted, checkout, signal);
    } finally {
      if (--cache.users === 0 && cache !== this.cache) await removeTree(cache.directory);
    }
  }

  private emptyCache(): ObjectCache {
    const directory = join(this.directory, randomUUID());
    return { directory, held: new Map(), firstFetches: new Map(), checkouts: 0, users: 0 };
  }

  private async fill(cache: ObjectCache, wanted: Wanted, checkout: string, signal: AbortSignal): Promise<string[]> {
    const [gitDir, objects, lfs] = [join(checkout, '.git'), join(cache.directory, 'git'), join(cache.directory, 'lfs')];
    // This is all that `git init` would have to do.
    const directories = [objects, lfs, join(gitDir, 'objects/pack'), join(gitDir, 'refs')];
    await Promise.all(directories.map((directory) => mkdir(directory, { recursive: true })));
    await writeFile(join(gitDir, 'HEAD'), 'ref: refs/heads/main\n');
    const env = { ...this.gitVariables(), GIT_DIR: gitDir, GIT_WORK_TREE: checkout, GIT_OBJECT_DIRECTORY: objects };
    const git: Git = (args, options) => runProgram('git', args, { cwd: checkout, env, signal, ...options });

    await this.fetch(cache, wanted, git);
    await writeFile(join(gitDir, 'HEAD'), `${wanted.commit}\n`);
    await git(['read-tree', '--reset', '-u', 'HEAD']);
    const pack = join(gitDir, 'objects/pack/pack');
    await git(['pack-objects', '--quiet', '--revs', '--window=0', '--compression=1', pack], { input: 'HEAD\n' });

    const found = await git(['grep', '-z', '-l', '-I', '-E', '-e', POINTER_LINE], { alsoFine: 1 });
    const names = found.toString('latin1').split('\0').slice(0, -1);
    const staged = names.length > 0 ? await git(['ls-files', '-z', '--format=%(objectname)']) : '';
    const files = { checkout, names, blobs: new Set(staged.toString().split('\0')), cache: lfs };
    const { filled, missing } = await fillLfsFiles({ ...this.origin, url: this.urlFor(wanted) }, files, signal);
    // Otherwise git would list every LFS file as modified.
    const input = Buffer.from(filled.join('\0'), 'latin1');
    if (filled.length > 0) await git(['update-index', '--assume-unchanged', '-z', '--stdin'], { input });
    return missing;
  }

  private async fetch({ held, firstFetches }: ObjectCache, wanted: Wanted, git: Git): Promise<void> {
    const key = wanted.footprint.join('\0');
    const first = firstFetches.get(key);
    if (first) await first;
    const offered = held.has(key) ? [held.get(key)] : [...held.values()].slice(-OFFERED_FOOTPRINTS);
    const fetching = git([
      ...['fetch', '--quiet', '--no-tags', '--no-auto-gc', '--no-write-fetch-head', '--no-recurse-submodules'],
      // These commits share no history. Only for a shallow fetch does git leave out the files of unrelated ones.
      `--depth=${wanted.incremental ? 2 : 1}`,
      ...offered.map((commit) => `--negotiation-tip=${commit}`),
      ...['--', this.urlFor(wanted), wanted.commit],
    ]).then(() => held.set(key, wanted.commit));
    if (!first) firstFetches.set(key, Promise.allSettled([fetching]));
    await fetching;
  }

  private urlFor({ origin = ROOT }: Wanted): string {
    return this.origin.url + urlPathOf(origin as RepoPath);
  }

  /** The token travels in the environment, so it is in no file and no command line. */
  private gitVariables(): NodeJS.ProcessEnv {
    const config = Object.entries({
      'core.fsync': 'none',
      'http.lowSpeedLimit': '1',
      'http.lowSpeedTime': '120',
      ...(this.origin.token && { 'http.extraHeader': `Authorization: Bearer ${this.origin.token}` }),
    });
    const variables: NodeJS.ProcessEnv = {
      ...inherited(...TRUST_VARIABLES),
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_CONFIG_GLOBAL: '/dev/null',
      GIT_TERMINAL_PROMPT: '0',
      GIT_CONFIG_COUNT: String(config.length),
    };
    for (const [index, [key, value]] of config.entries()) {
      variables[`GIT_CONFIG_KEY_${index}`] = key;
      variables[`GIT_CONFIG_VALUE_${index}`] = value;
    }
    return variables;
  }
}
