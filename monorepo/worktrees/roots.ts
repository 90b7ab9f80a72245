import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fingerprint } from '../../core/ids';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { oneLine, shellWord } from '../../core/text';
import { readNote, type Checkout, type Pin, type Pins } from '../../git/worktrees/pins';
import { createOnce } from '../../runtime/files';
import type { Settings } from '../../runtime/settings';

/** In a managed root. No worktree's name begins with a dot. */
const OWNER_RECORD = '.owner';
/** In a common dir. A file system gives a deleted directory's inode to the next one, and this tells the two apart. */
const FAMILY_MARK = 'trunkline-family';
/** In a common dir. Any of them could be a symlink. */
const WRITTEN_BY_GIT = ['objects', 'refs', 'logs', 'worktrees'];

function isWithin(root: string, path: string): boolean {
  return join(path, '/').startsWith(join(root, '/'));
}

/** Where the clones of monorepo directories go. */
export function homeRoot({ worktrees, data }: Settings): string {
  const [root = join(data, 'worktrees')] = worktrees.roots;
  mkdirSync(root, { recursive: true });
  return realpathSync(root);
}

/** The configured root that holds a path, which must have no symlinks. */
export function rootOf({ worktrees }: Settings, path: string): string | undefined {
  const roots = worktrees.roots.filter((root) => existsSync(root)).map((root) => realpathSync(root));
  return roots.find((root) => isWithin(root, path));
}

export function outsideRoots({ worktrees }: Settings, what: string): Refusal {
  return refusal(
    'OUTSIDE_ROOTS',
    `${oneLine(what)} is outside the worktree roots of ${worktrees.host} (${worktrees.roots.join(', ') || 'it has none'}).`,
    'Move it under one, or start the server with --worktree-root DIR.',
  );
}

/** Opens a checkout, if it and its git dirs all lie under the roots. It tells nothing of what lies outside them. */
export function openCheckout(settings: Settings, pins: Pins, path: string): Checkout | Refusal {
  const seemsInside = settings.worktrees.roots.some((root) => isWithin(root, path)) || rootOf(settings, path);
  const workTree = pins.open(path);
  if (workTree ? !rootOf(settings, workTree.path) : !seemsInside) {
    return outsideRoots(settings, seemsInside ? `What the symlink in ${path} leads to` : path);
  }
  const checkout = workTree && pins.checkoutAt(workTree);
  if (!checkout) {
    return refusal(
      'NOT_A_CHECKOUT',
      `${oneLine(path)} is not the top directory of a Git checkout.`,
      'Give the directory that this prints: git rev-parse --show-toplevel',
    );
  }
  const { gitDir, commonDir } = checkout;
  const written = [gitDir, commonDir, ...WRITTEN_BY_GIT.map((name) => pins.open(`${commonDir.via}/${name}`))];
  const isInside = written.every((pin) => !pin || rootOf(settings, pin.path));
  return isInside ? checkout : outsideRoots(settings, `The git dir of ${path}`);
}

/** The directory that holds one family's worktrees. `label` is for people, and `key` tells families apart. */
export function managedRootIn(root: string, label: string, key: string[]): string {
  const name =
    basename(label)
      .replace(/[^\w.-]+/g, '-')
      .replace(/^[.-]+/, '')
      .slice(0, 40) || 'root';
  return join(root, `${name}-${fingerprint(...key).slice(0, 8)}.worktrees`);
}

/** Makes the directory if need be. It must be what its path says: a symlink could lead anywhere. */
export function openOwnDirectory(pins: Pins, path: string): Pin | Refusal {
  const pin = pins.open(path) ?? (mkdirSync(path, { recursive: true }), pins.open(path));
  if (pin?.path === path) return pin;
  return refusal('OUTSIDE_ROOTS', `${path} has been replaced by a symlink.`, 'Put the directory itself back.');
}

/** Opens a managed root for the family that owns it, and adopts one that has no owner. Call it inside the gate. */
export async function claimManagedRoot(pins: Pins, path: string, commonDir: Pin): Promise<Pin | Refusal> {
  const managed = openOwnDirectory(pins, path);
  if (isRefusal(managed)) return managed;
  const [record, mark] = [`${managed.via}/${OWNER_RECORD}`, `${commonDir.via}/${FAMILY_MARK}`];
  // The device is left out: its number changes when a container or a machine restarts.
  const owner = (): string => JSON.stringify({ family: commonDir.path, inode: commonDir.inode, mark: readNote(mark) });
  if (!existsSync(record)) {
    // A root may itself be inside a checkout.
    await Promise.all([createOnce(mark, `${randomUUID()}\n`), createOnce(`${managed.via}/.gitignore`, '*\n')]);
    await createOnce(record, `${owner()}\n`);
  }
  if (readNote(record) === owner()) return managed;
  return refusal(
    'REPOSITORY_REPLACED',
    `The worktrees in ${path} belong to a repository that was at ${commonDir.path} before this one.`,
    `Put that one back, or give the directory to this one: rm ${shellWord(join(path, OWNER_RECORD))}`,
  );
}
