import { existsSync, readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { Clone, noise, run, type TestServer } from '../support';

export const unique = () => `${noise(20).toString('hex')}\n`;

/** Enough objects that the server keeps a push as a pack. */
export const manyFiles = () => Object.fromEntries(Array.from({ length: 110 }, (_, n) => [`many/${n}`, unique()]));

/** Looks at a server's object store with stock git. */
export class Store {
  readonly gitDir: string;
  readonly objectsDir: string;

  constructor(readonly server: TestServer) {
    this.gitDir = join(server.dataDir, 'store.git');
    this.objectsDir = join(this.gitDir, 'objects');
  }

  git(...args: string[]) {
    return run('git', ['--git-dir', this.gitDir, ...args]);
  }

  async has(id: string) {
    return (await this.git('cat-file', '-e', id)).ok;
  }

  /** Whether all that the commit reaches is stored. */
  async hasWhole(id: string) {
    return (await this.git('-c', 'core.commitGraph=false', 'rev-list', '--objects', '--quiet', id)).ok;
  }

  async ids() {
    const { stdout } = await this.git('cat-file', '--batch-all-objects', '--batch-check=%(objectname)');
    return stdout.split('\n').filter(Boolean);
  }

  loosePath(id: string) {
    return join(this.objectsDir, id.slice(0, 2), id.slice(2));
  }

  packFiles(ending = '') {
    return readdirSync(join(this.objectsDir, 'pack')).filter((name) => name.endsWith(ending));
  }

  /** Makes every file look as if it was written this long ago. */
  age(seconds: number) {
    const then = Date.now() / 1000 - seconds;
    for (const name of readdirSync(this.objectsDir, { recursive: true }) as string[]) {
      if (existsSync(join(this.objectsDir, name))) utimesSync(join(this.objectsDir, name), then, then);
    }
  }

  async gc(body: object = { graceSeconds: 0 }) {
    return succeeded(await this.server.api('POST', '/gc', body));
  }

  async repack() {
    return succeeded(await this.server.api('POST', '/repack'));
  }

  /** Leaves a commit in the store that nothing keeps: a push of unrelated history to a directory that exists. */
  async refusedPush(path: string, files: Record<string, string | Buffer> = { 'refused.txt': unique() }) {
    const clone = await Clone.init(this.server.gitUrl(path));
    const commit = await clone.commit(files);
    expect((await clone.tryPush(undefined, '--force')).ok).toBe(false);
    expect(await this.has(commit)).toBe(true);
    return { clone, commit, blob: await clone.head(`HEAD:${Object.keys(files)[0]}`) };
  }
}

function succeeded({ status, body }) {
  if (status !== 200) throw new Error(JSON.stringify(body));
  return body;
}

/** Agents that push one commit after another, each to its own directory, until they are stopped. */
export async function startAgents(server: TestServer, paths: string[]) {
  const clones = await Promise.all(paths.map((path) => server.seed(path, { 'start.txt': unique() })));
  const landed: string[] = [];
  let stopping = false;
  const working = Promise.all(
    clones.map(async (clone) => {
      // The same few contents come again and again, so that objects keep passing in and out of use.
      for (let n = 0; !stopping && n < 500; n++) {
        landed.push(await clone.commitAndPush({ 'new.txt': unique(), 'again.txt': `version ${n % 3}` }));
      }
    }),
  );
  working.catch(() => {});
  return { clones, landed, stop: () => ((stopping = true), working) };
}
