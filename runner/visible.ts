import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { inherited, TRUST_VARIABLES } from './programs';

/** The parts of an installation prefix, such as /usr or ~/.nvm/versions/node/v22.1.0, that its programs need. */
const PREFIX_PARTS = ['bin', 'sbin', 'lib', 'lib32', 'lib64', 'libexec', 'include', 'share', 'pyvenv.cfg'];
/** The same for a version manager, such as ~/.pyenv, which puts its `shims` on PATH. */
const MANAGER_PARTS = ['bin', 'libexec', 'versions', 'version', 'plugins'];
/** What programs need of /etc. The rest is where services keep their secrets. */
const ETC_ENTRIES =
  /^(alternatives|ca-certificates|crypto-policies|debian_version|fonts|group|hosts|java.*|ld\.so\..*|localtime|mime\.types|nsswitch\.conf|os-release|passwd|protocols|python.*|services)$/;
const ETC_TRUST = ['ssl/certs', 'ssl/cert.pem', 'ssl/openssl.cnf', 'pki/ca-trust', 'pki/tls/certs'];
const MAX_LINK_HOPS = 8;

/** A file or directory of the host that a run sees at the same path, read-only. */
export interface Shown {
  path: string;
  /** The same, with symbolic links resolved. */
  source: string;
}

const isWithin = (directory: string, path: string): boolean => path === directory || path.startsWith(`${directory}/`);

function entriesOf(directory: string): string[] {
  try {
    return readdirSync(directory).map((name) => join(directory, name));
  } catch {
    return [];
  }
}

/** A directory of programs, with what they load from beside it. Its parent is never shown whole: it may be a home. */
function toolchainOf(directory: string): string[] {
  const prefix = dirname(directory);
  if (basename(directory) === 'shims') return [directory, ...MANAGER_PARTS.map((part) => join(prefix, part))];
  if (!/^s?bin$/.test(basename(directory))) return [directory];
  // Here `share` holds the user's own data, such as keyrings.
  const isPersonal = prefix === homedir() || basename(prefix) === '.local';
  return PREFIX_PARTS.filter((part) => !isPersonal || part !== 'share').map((part) => join(prefix, part));
}

/** What a program needs if it is a symbolic link to one that is installed elsewhere. */
function linkedFrom(program: string): string[] {
  const needed: string[] = [];
  for (let hop = 0, path = program; hop < MAX_LINK_HOPS && existsSync(path); hop++) {
    if (!lstatSync(path).isSymbolicLink()) break;
    path = resolve(dirname(path), readlinkSync(path));
    const [packages] = /^.*?\/node_modules(?=\/)/.exec(path) ?? [];
    needed.push(...(packages ? [packages] : basename(dirname(path)) === 'bin' ? toolchainOf(dirname(path)) : [path]));
  }
  return needed;
}

/**
 * The system's programs, the toolchain on PATH, and `exposed`. A run sees nothing else of the host, so a secret is
 * safe wherever else it lies.
 */
export function shownToRuns(exposed: string[]): Shown[] {
  const onPath = [...new Set((process.env.PATH ?? '').split(delimiter).filter(isAbsolute))].map((one) => resolve(one));
  const wanted = [
    ...['/bin', '/usr/bin', '/usr/local/bin', ...onPath].flatMap(toolchainOf),
    ...onPath.flatMap(entriesOf).flatMap(linkedFrom),
    process.execPath,
    ...entriesOf('/etc').filter((path) => ETC_ENTRIES.test(basename(path))),
    ...ETC_TRUST.map((name) => join('/etc', name)),
    ...Object.values(inherited(...TRUST_VARIABLES)).filter((path = '') => isAbsolute(path)),
    ...exposed,
  ];
  const paths = [...new Set(wanted.map((path = '') => resolve(path)))].filter(
    (path) => path !== '/' && existsSync(path),
  );
  return paths.map((path) => ({ path, source: realpathSync(path) }));
}

/** A step in building a run's file system: show `source` at `path`, or with no source, cover `path` up. */
export interface Mount {
  path: string;
  source?: string;
}

/**
 * Shows `shown`, and covers each of the `hidden` directories wherever it would show through. What is shown from
 * inside a hidden directory stays, as a toolchain under a home must. Parents come before their children.
 */
export function mountsFor(shown: Shown[], hidden: string[]): Mount[] {
  const secrets = hidden.filter((path) => existsSync(path)).map((path) => realpathSync(path));
  const covers = shown.flatMap(({ path, source }) =>
    secrets
      .filter((secret) => isWithin(source, secret))
      .map((secret) => ({ path: join(path, relative(source, secret)) })),
  );
  const mounts: Mount[] = [];
  for (const mount of ([...covers, ...shown] as Mount[]).sort((a, b) => a.path.length - b.path.length)) {
    const above = mounts.findLast(({ path }) => isWithin(path, mount.path));
    const isShownAlready = above?.source !== undefined && mount.source !== undefined;
    if (above?.path !== mount.path && !isShownAlready) mounts.push(mount);
  }
  return mounts;
}
