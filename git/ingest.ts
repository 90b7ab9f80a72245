import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { overLimit, refusal, type Refusal } from '../core/refusal';
import { oneLine } from '../core/text';
import { hasCode } from '../runtime/files';
import type { Limits } from '../runtime/settings';
import type { ByteReader } from './byte-reader';
import { install } from './durable';
import { tryGit, type GitResult } from './process';
import { judgeSizes, objectTooLarge, sizeGuard, sizeOfLoose, sizesIn } from './sizes';
import type { ObjectStore } from './store';
import { alternatesOf } from './unpackers';

/** A pack up to this size is read whole before git starts, so a slow client holds no process and no lock. */
const SMALL_PACK_BYTES = 4 * 1024 * 1024;
/** From this many objects on, one pack file is cheaper than a file for each. */
const KEEP_PACK_OBJECTS = 100;
const PACK_HEADER_BYTES = 12;

/** Harmless mistakes that old Git tools made. Dangerous names and broken links stay errors. */
const OLD_QUIRKS = [
  'badDate',
  'badDateOverflow',
  'badEmail',
  'badFilemode',
  'badName',
  'badTagName',
  'badTimezone',
  'missingEmail',
  'missingNameBeforeEmail',
  'missingSpaceBeforeDate',
  'missingSpaceBeforeEmail',
  'missingTaggerEntry',
  'multipleAuthors',
  'nulInCommit',
  'zeroPaddedDate',
  'zeroPaddedFilemode',
];

export type Strictness = 'strict' | 'history';

const STRICT_FLAGS: Record<Strictness, string> = {
  strict: '--strict',
  history: `--strict=${OLD_QUIRKS.map((quirk) => `${quirk}=ignore`).join(',')}`,
};

/** Stores the pack, or refuses it and keeps nothing. */
export type Unpack = () => Promise<Refusal | undefined>;

class PackTooLarge extends Error {}

export const DISK_FULL = refusal(
  'DISK_FULL',
  "The server's disk is full (limits.freeDiskBytes).",
  'Tell its operator, then try again.',
);

/**
 * Takes in the pack that ends a push. `proceed` is called when git is free to start, so that it can hold the GC lock
 * from just before it unpacks until its own record exists.
 */
export async function receivePack<T>(
  store: ObjectStore,
  body: ByteReader,
  strictness: Strictness,
  proceed: (unpack: Unpack) => Promise<T>,
): Promise<T> {
  const { limits } = store.settings;
  const start = await body.readUpTo(Math.min(SMALL_PACK_BYTES, limits.packBytes) + 1);
  const flag = STRICT_FLAGS[strictness];
  if (start.length === 0) return proceed(() => Promise.resolve(undefined));
  if (start.length > limits.packBytes) return proceed(() => Promise.resolve(packTooLarge(limits)));
  const isWhole = start.length <= SMALL_PACK_BYTES;
  if (isWhole && (start.length < PACK_HEADER_BYTES || start.readUInt32BE(8) < KEEP_PACK_OBJECTS)) {
    const { unpackers } = store;
    return unpackers.slots(() => proceed(() => quarantined(store, (area) => unpackers.unpack(area, start, flag))));
  }
  const pack = isWhole ? start : bounded(start, body, limits.packBytes);
  return store.slots(() => proceed(() => quarantined(store, (area) => indexPack(store, area, pack, flag))));
}

type Checked = Omit<GitResult, 'stdout'>;

async function quarantined(store: ObjectStore, fill: (area: string) => Promise<Checked>): Promise<Refusal | undefined> {
  const { limits } = store.settings;
  if (store.freeBytes() < limits.freeDiskBytes) return DISK_FULL;
  try {
    return await store.withScratch(async (area) => {
      const checked = await fill(area);
      if (checked.exitCode !== 0) return explain(checked, limits);
      const arrivals = filesIn(area).map((name) => ({ from: join(area, name), name }));
      const sizes = arrivals.some(({ name }) => name.startsWith('pack/'))
        ? await sizesIn(store.gitDir, area)
        : arrivals.map(({ from }) => sizeOfLoose(from)).join('\n');
      const oversized = judgeSizes(sizes, limits);
      if (oversized) return oversized;
      await install(store.objectsDir, arrivals);
      return undefined;
    });
  } catch (error) {
    if (error instanceof PackTooLarge) return packTooLarge(limits);
    if (hasCode(error, 'ENOSPC', 'EDQUOT')) return DISK_FULL;
    throw error;
  }
}

/** An index comes after its pack, since it is what makes git look there. */
function filesIn(area: string): string[] {
  const names = readdirSync(area, { recursive: true, encoding: 'utf8' }).filter((name) => name.includes('/'));
  return names.sort((a, b) => Number(a.endsWith('.idx')) - Number(b.endsWith('.idx')));
}

async function* bounded(start: Buffer, body: ByteReader, maxBytes: number): AsyncGenerator<Buffer> {
  let total = start.length;
  yield start;
  for await (const chunk of body.rest()) {
    total += chunk.length;
    if (total > maxBytes) throw new PackTooLarge();
    yield chunk;
  }
}

function indexPack(
  store: ObjectStore,
  area: string,
  pack: Buffer | AsyncIterable<Buffer>,
  flag: string,
): Promise<Checked> {
  const { gitDir, settings } = store;
  const guard = sizeGuard(settings.limits);
  mkdirSync(join(area, 'pack'));
  const env = { ...guard.env, GIT_OBJECT_DIRECTORY: area, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternatesOf(gitDir) };
  // In a large pack git streams big files, which keeps memory flat but passes the guard by. They are measured later.
  const config = { ...(Buffer.isBuffer(pack) ? guard.config : {}), 'core.fsync': 'none' };
  return tryGit(['index-pack', '--stdin', '--fix-thin', flag], { gitDir, config, env }, pack);
}

function explain({ exitCode, stderr }: Checked, limits: Limits): Refusal {
  if (stderr.includes('over limit')) return objectTooLarge(limits);
  if (/No space left|Disk quota|Out of diskspace/.test(stderr)) return DISK_FULL;
  if (exitCode < 0 || exitCode > 128) throw new Error(`git was killed while it checked a pack: ${stderr}`);
  const cause = oneLine(
    stderr
      .slice(0, 600)
      .replace(/^(fatal|error): /gm, '')
      .trim()
      .replaceAll('\n', '; '),
  );
  return refusal(
    'BAD_PACK',
    `Git's checks refused the pack: ${cause}.`,
    'find a damaged or forbidden object:  git fsck --strict',
    'complete a shallow clone:            git fetch --unshallow',
  );
}

function packTooLarge({ packBytes }: Limits): Refusal {
  const hint = 'Push fewer commits at a time, or keep large files in Git LFS: git lfs migrate import';
  return overLimit('PACK_TOO_LARGE', 'The pack has too many bytes', 'packBytes', packBytes, hint);
}
