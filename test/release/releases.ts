import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir } from '../../cli/embedded/conda';
import { run, type RunOptions, type ServerOptions } from '../support';

/** Every release, by its commit. One more line here holds all later code to one more release. */
const COMMITS = {
  'format version 1': '10bc07d',
};

export const BUILD_TIMEOUT_MS = 10 * 60_000;

/** A checkout of Trunkline that can be run: a release, or the working tree. */
export class Version {
  readonly main: string;

  constructor(readonly root: string) {
    this.main = join(root, 'dist/cli/main.js');
  }

  /** Makes a test server start this version, by swapping the script that follows `node` in its command. */
  get launcher(): ServerOptions['launcher'] {
    return ['sh', '-c', 'node=$1; shift 2; exec "$node" "$0" "$@"', this.main];
  }

  cli(args: string[], options?: RunOptions) {
    return run(process.execPath, [this.main, ...args], options);
  }
}

export const TODAY = new Version(join(__dirname, '../..'));

class Release extends Version {
  constructor(readonly commit: string) {
    // Temporal does not bundle workflows that lie below a node_modules, so the cache there will not do.
    super(join(cacheDir(), `release-${commit}`));
  }

  /** Builds it once, from Git's history and with the dependencies of its own lockfile. Of two at once, the first wins. */
  async build() {
    if (existsSync(this.main)) return;
    mkdirSync(cacheDir(), { recursive: true });
    const draft = mkdtempSync(`${this.root}.`);
    try {
      const archive = await succeed('git', ['archive', this.commit], { cwd: TODAY.root });
      await succeed('tar', ['-x'], { cwd: draft, input: archive });
      // Unlike a test, npm needs the developer's own proxy and certificates.
      await succeed(process.execPath, ['build.mjs'], { cwd: draft, env: process.env });
      if (!existsSync(this.main)) renameSync(draft, this.root);
    } finally {
      rmSync(draft, { recursive: true, force: true });
    }
  }
}

async function succeed(program: string, args: string[], options: RunOptions) {
  const { ok, bytes, stderr } = await run(program, args, options);
  if (!ok) throw new Error(`Cannot build a release, which needs a full clone. ${program} ${args.join(' ')}: ${stderr}`);
  return bytes;
}

/** For `describe.each`. */
export const RELEASES = Object.entries(COMMITS).map(([name, commit]) => [name, new Release(commit)] as const);
