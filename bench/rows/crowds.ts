import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ZERO } from '../../core/oid';
import { idOf, type GitObject } from '../../git/object';
import { keepCloning, keepPushing, keepUploading } from '../load/crowds';
import { blobOf, commitOf, entryOf, pushBody, send, treeOf } from '../load/raw';
import { measureStall } from '../measure/bystander';
import { range } from '../measure/samples';
import { startTrunkline } from '../peers/trunkline';
import type { Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Random, type Trunkline } from '../support';
import { smallMonorepo } from './arena';

type Client = (signal: AbortSignal, index: number) => Promise<void>;

const SLOW_CLIENTS = 8;
const FILES = 60;

/** `prepare` gives what each of the crowd does. They all have one token. */
async function measureCrowd(
  { stall: { errands }, crowd }: Sizes,
  count: number,
  doing: string,
  prepare: (server: Trunkline) => Client | Promise<Client>,
): Promise<Result> {
  const peer = await startTrunkline(await smallMonorepo());
  const client = await prepare(peer.server);
  return measureStall(peer, { during: `while ${count} clients ${doing}`, errands }, async () => {
    const leaving = new AbortController();
    const { signal } = leaving;
    setMaxListeners(0, signal);
    const clients = Promise.all(range(count).map((index) => client(signal, index)));
    // One that fails before the time is up fails the row.
    await Promise.race([clients, sleep(crowd.lastsMs)]).finally(() => leaving.abort());
  });
}

/** A commit of files that do not compress, and its push. */
function largePush({ crowd }: Sizes): { commit: GitObject; body: Buffer } {
  const random = new Random('crowd');
  const blobs = range(FILES).map(() => blobOf(random.bytes(crowd.packBytes / FILES)));
  const tree = treeOf(blobs.map((blob, index) => entryOf(`${index}`, blob)));
  const commit = commitOf(tree, ZERO, 'Add large files\n');
  return { commit, body: pushBody(ZERO, [...blobs, tree, commit]) };
}

function cloners(sizes: Sizes, count: number, doing: string, bytesPerSecond: number): Promise<Result> {
  return measureCrowd(sizes, count, doing, async (server) => {
    const [url, { commit, body }] = [server.gitUrl('/large'), largePush(sizes)];
    await send(url, body);
    return (signal) => keepCloning(url, idOf(commit), bytesPerSecond, signal);
  });
}

export function slowReaders(sizes: Sizes): Promise<Result> {
  return cloners(sizes, SLOW_CLIENTS, 'read a clone at 200 kB/s', 200_000);
}

export function manyClones(sizes: Sizes): Promise<Result> {
  return cloners(sizes, sizes.crowd.clones, 'clone at full speed', Infinity);
}

export function slowUploads(sizes: Sizes): Promise<Result> {
  return measureCrowd(sizes, SLOW_CLIENTS, 'upload at 100 kB/s', (server) => {
    const { body } = largePush(sizes);
    return (signal, index) => keepUploading(server.gitUrl(`/large/${index}`), body, 100_000, signal);
  });
}

export function manyPushes(sizes: Sizes): Promise<Result> {
  const flood =
    (server: Trunkline): Client =>
    (signal, index) =>
      keepPushing(server.gitUrl(`/flood/${index}`), signal);
  return measureCrowd(sizes, sizes.crowd.pushes, 'push with one token', flood);
}
