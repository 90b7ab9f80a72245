import { createHash } from 'node:crypto';
import { createReadStream, linkSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { isRefusal, overLimit, refusal, type Refusal } from '../core/refusal';
import { oneLine } from '../core/text';
import { isDiskFull } from '../runtime/files';
import type { Limits } from '../runtime/settings';
import type { ByteReader } from './byte-reader';
import { install } from './durable';
import { GitError, tryGit, type GitResult } from './process';
import { Quarantine } from './quarantine';
import { judgeSizes, objectTooLarge, sizeGuard, sizeOfLoose, sizesIn } from './sizes';
import type { ObjectStore } from './store';
import { ALONE, alternatesOf } from './unpackers';

/** A pack up to this size is short work. */
const SMALL_PACK_BYTES = 4 * 1024 * 1024;
/** A pack goes to disk in pieces of this size, and most are one piece. */
const PIECE_BYTES = 256 * 1024;
/** From this many objects on, one pack file is cheaper than a file for each. */
const KEEP_PACK_OBJECTS = 100;
const PACK_HEADER_BYTES = 12;
const CHECKSUM_BYTES = 20;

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

/** The system's own errors, which git quotes. They say nothing about the pack. */
const SERVER_FAULT =
  /Out of memory|Cannot allocate|Too many open files|Input\/output error|Permission denied|Read-only file/;

/** Judges a sound pack before any of it is stored. It is asked even if there is no pack. */
export type Screen = (objects: Quarantine) => Promise<Refusal | undefined>;

/**
 * Stores the pack, or refuses it and keeps nothing. `alone` is asked first, of just what was sent: git has read that with
 * no store behind it, and has checked only that it can be unpacked.
 */
export type Unpack = (screen?: Screen, alone?: Screen) => Promise<Refusal | undefined>;

/** A pack that has arrived whole, and is not checked yet. */
interface Incoming {
  /** The scratch directory that holds the file, and takes its objects until they have passed. */
  area: string;
  file: string;
  bytes: number;
  /** As its header claims. */
  objects: number;
}

export const DISK_FULL = refusal(
  'DISK_FULL',
  "The server's disk is full (limits.freeDiskBytes).",
  'Tell its operator, then try again.',
);

/**
 * Takes in the pack that ends a push. It goes to disk first, so a slow client holds no process and no lock. `proceed` is
 * called when git is free to start, so that it can hold the GC lock from just before it unpacks until its record exists.
 */
export async function receivePack<T>(
  store: ObjectStore,
  body: ByteReader,
  strictness: Strictness,
  proceed: (unpack: Unpack) => Promise<T>,
): Promise<T | Refusal> {
  const start = await body.readUpTo(PIECE_BYTES);
  if (start.length === 0) {
    const passEmpty = (screen?: Screen): ReturnType<Screen> => pass(screen, store, store.scratchDir, []);
    return proceed(async (screen, alone) => (await passEmpty(alone)) ?? passEmpty(screen));
  }
  return orDiskFull(
    store.withScratch(async (area) => {
      const pack = await save(store, area, start, body);
      if (isRefusal(pack)) return pack;
      const lane = pack.bytes <= SMALL_PACK_BYTES ? store.lanes.smallPacks : store.lanes.long;
      const both: Unpack = async (screen, alone) =>
        (alone && (await readAlone(store, pack, alone))) ?? unpack(store, pack, STRICT_FLAGS[strictness], screen);
      return lane.run(() => proceed((screen, alone) => orDiskFull(both(screen, alone))));
    }),
  );
}

function orDiskFull<T>(work: Promise<T>): Promise<T | Refusal> {
  return work.catch((error: unknown) => {
    if (!isDiskFull(error)) throw error;
    return DISK_FULL;
  });
}

async function save(store: ObjectStore, area: string, start: Buffer, body: ByteReader): Promise<Incoming | Refusal> {
  const { limits } = store.settings;
  const file = join(area, 'incoming');
  let bytes = 0;
  for (let piece = start; piece.length > 0; piece = await body.readUpTo(PIECE_BYTES)) {
    if ((bytes += piece.length) > limits.packBytes) return packTooLarge(limits);
    if (store.freeBytes() < limits.freeDiskBytes) return DISK_FULL;
    // Handing an ordinary push's one piece to another thread would cost more than writing it.
    if (piece === start) writeFileSync(file, piece);
    else await appendFile(file, piece);
  }
  return { area, file, bytes, objects: start.length < PACK_HEADER_BYTES ? 0 : start.readUInt32BE(8) };
}

type Checked = Omit<GitResult, 'stdout'>;

async function unpack(store: ObjectStore, pack: Incoming, flag: string, screen?: Screen): Promise<Refusal | undefined> {
  const names = await quarantine(store, pack, flag, screen);
  if (isRefusal(names)) return names;
  await install(
    store.objectsDir,
    names.map((name) => ({ from: join(pack.area, name), name })),
  );
  return undefined;
}

/** Git cannot see the store here, so its answer is the same whatever that holds. A thin pack is refused. */
function readAlone(store: ObjectStore, pack: Incoming, screen: Screen): Promise<Refusal | undefined> {
  return store.withScratch(async (area) => {
    const file = join(area, 'incoming');
    linkSync(pack.file, file);
    const names = await quarantine(store, { ...pack, area, file }, ALONE, screen);
    return isRefusal(names) ? names : undefined;
  });
}

/** Has git check the pack into its own area. Gives the files that this made, if they pass. */
async function quarantine(
  store: ObjectStore,
  pack: Incoming,
  flag: string,
  screen?: Screen,
): Promise<string[] | Refusal> {
  const { limits } = store.settings;
  const { area } = pack;
  const isKeptWhole = pack.bytes > SMALL_PACK_BYTES || pack.objects >= KEEP_PACK_OBJECTS;
  const checked = await (isKeptWhole ? indexPack(store, pack, flag) : store.unpackers.unpack(area, flag));
  if (checked.exitCode !== 0) return explain(checked, pack, store);
  const names = filesIn(area);
  const sizes = isKeptWhole ? sizesIn(store.gitDir, area) : names.map((name) => sizeOfLoose(join(area, name)));
  return (await judgeSizes(sizes, limits)) ?? (await pass(screen, store, area, names)) ?? names;
}

async function pass(
  screen: Screen | undefined,
  store: ObjectStore,
  area: string,
  names: string[],
): Promise<Refusal | undefined> {
  if (!screen) return undefined;
  const objects = await Quarantine.open(store, area, names);
  try {
    return await screen(objects);
  } finally {
    objects.close();
  }
}

/** An index comes after its pack, since it is what makes git look there. */
function filesIn(area: string): string[] {
  const names = readdirSync(area, { recursive: true, encoding: 'utf8' }).filter((name) => name.includes('/'));
  return names.sort((a, b) => Number(a.endsWith('.idx')) - Number(b.endsWith('.idx')));
}

async function indexPack({ gitDir, settings }: ObjectStore, pack: Incoming, flag: string): Promise<Checked> {
  const { area, file, bytes } = pack;
  const guard = sizeGuard(settings.limits);
  mkdirSync(join(area, 'pack'));
  const [alternates, flags] = flag === ALONE ? ['', []] : [alternatesOf(gitDir), ['--fix-thin', flag]];
  const env = { ...guard.env, GIT_OBJECT_DIRECTORY: area, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates };
  // In a large pack git streams big files, which keeps memory flat but passes the guard by. They are measured later.
  const config = { ...(bytes <= SMALL_PACK_BYTES ? guard.config : {}), 'core.fsync': 'none' };
  const input = createReadStream(file);
  try {
    return await tryGit(['index-pack', '--stdin', ...flags], { gitDir, config, env }, input);
  } finally {
    input.destroy();
  }
}

async function explain(checked: Checked, pack: Incoming, store: ObjectStore): Promise<Refusal> {
  const { exitCode, stderr } = checked;
  // Damage can make a pack claim any size.
  if (/^fatal: attempting to allocate \d+ over limit/m.test(stderr)) {
    return (await matchesChecksum(pack)) ? objectTooLarge(store.settings.limits) : badPack('its checksum is wrong');
  }
  // On a full disk, git's complaint may find no room either.
  if (/No space left|Disk quota|Out of diskspace/.test(stderr) || store.freeBytes() === 0) return DISK_FULL;
  if (![1, 128].includes(exitCode) || SERVER_FAULT.test(stderr)) throw new GitError('(checking a pack)', checked);
  const cause = stderr.slice(0, 600).replace(/^(fatal|error): /gm, '');
  return badPack(oneLine(cause.trim().replaceAll('\n', '; ')));
}

async function matchesChecksum({ file, bytes }: Incoming): Promise<boolean> {
  const start = bytes - CHECKSUM_BYTES;
  if (start < PACK_HEADER_BYTES) return false;
  const hash = createHash('sha1');
  for await (const chunk of createReadStream(file, { end: start - 1 })) hash.update(chunk as Buffer);
  return hash.digest().equals(await buffer(createReadStream(file, { start })));
}

function badPack(cause: string): Refusal {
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
