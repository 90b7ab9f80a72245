import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { cacheDir } from '../../cli/embedded/conda';
import { findOnPath, isExecutable, run } from '../../cli/embedded/programs';

/**
 * A server program that conda-forge lacks: the machine's own, or else the one in the Debian or Ubuntu package of that
 * name. The package is unpacked into the cache and not installed, which needs no root and starts no service.
 */
export async function debianProgram(name: string): Promise<{ file: string; env: NodeJS.ProcessEnv }> {
  const [own] = [...findOnPath(name), `/usr/sbin/${name}`].filter(isExecutable);
  if (own) return { file: own, env: {} };
  const root = join(cacheDir(), name);
  if (!existsSync(root)) await unpack(name, root);
  const libraries = ['lib', 'usr/lib']
    .map((directory) => join(root, directory))
    .filter(existsSync)
    .flatMap((directory) => readdirSync(directory).map((architecture) => join(directory, architecture)));
  return { file: join(root, 'usr/sbin', name), env: { LD_LIBRARY_PATH: libraries.join(delimiter) } };
}

async function unpack(name: string, root: string): Promise<void> {
  if (findOnPath('apt-get').length === 0) throw new Error(`This test needs ${name}. Install it.`);
  mkdirSync(cacheDir(), { recursive: true });
  const cwd = mkdtempSync(`${root}.`);
  // With lists of its own, apt writes nothing outside this directory.
  const options = [`Dir::State::Lists=${cwd}/lists`, `Dir::Cache=${cwd}/cache`].flatMap((option) => ['-o', option]);
  const apt = (...args: string[]) => run('apt-get', [...options, ...args], { cwd });
  try {
    for (const directory of ['lists/partial', 'cache']) mkdirSync(join(cwd, directory), { recursive: true });
    await apt('update');
    const { stdout } = await apt('install', '--simulate', '--no-install-recommends', name);
    await apt('download', name, ...(stdout.match(/(?<=^Inst )lib\S+/gm) ?? []));
    for (const file of readdirSync(cwd).filter((file) => file.endsWith('.deb'))) {
      await run('dpkg-deb', ['--extract', file, 'root'], { cwd });
    }
    renameSync(join(cwd, 'root'), root);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
