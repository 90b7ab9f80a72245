import { ZERO, type Oid } from '../../core/oid';
import { IMPORT_REF, MAIN } from '../../core/push';
import { idOf, type GitObject } from '../../git/object';
import type { Limits } from '../../runtime/settings';
import { range } from '../measure/samples';
import { tipAt } from '../peers/peer';
import { run, scratch, type Trunkline } from '../support';
import { buildRepository, type Files } from './fixtures';
import { blobOf, commitOf, entryOf, pushBody, send, treeOf } from './raw';

/** Takes a server to one of its limits, and then reads back what it stored. It throws if anything is refused. */
type Trial = (server: Trunkline, limits: Limits) => Promise<unknown>;

const PROPOSE = 'refs/for/main';
/** Room below a limit for headers and the like. */
const SLACK_BYTES = 1024;
/** Just under the most that the server merges. */
const MERGED_BYTES = 31 * 1024 ** 2;
/** A tree's entry, less its name. */
const ENTRY_BYTES = 28;

/** Commits as large as they may be, each of which changes `sub/file`. */
function* largeCommits(name: string, count: number, { commitBytes }: Limits): Generator<GitObject> {
  let parent = ZERO;
  for (const index of range(count)) {
    const blob = blobOf(`${name} ${index}\n`);
    const sub = treeOf([entryOf('file', blob)]);
    const tree = treeOf([entryOf('sub', sub)]);
    const commit = commitOf(tree, parent, 'word '.repeat((commitBytes - SLACK_BYTES) / 5));
    yield* [blob, sub, tree, commit];
    parent = idOf(commit);
  }
}

async function landLargeCommits(server: Trunkline, ref: string, count: number, limits: Limits): Promise<void> {
  const path = `/commits/${ref.split('/')[1]}`;
  await send(server.gitUrl(path), pushBody(ZERO, largeCommits(path, count, limits), ref));
  // This makes the directory's first view, which copies its history.
  const tip = await tipAt(server.gitUrl(`${path}/sub`));
  await server.api('GET', `/log?path=${path}/sub&rev=${tip}&limit=1000`);
}

/** Lands the last of `objects`, a tree, in a new commit on `parent`. */
async function land(server: Trunkline, path: string, parent: Oid, objects: GitObject[], ref = MAIN): Promise<Oid> {
  const commit = commitOf(objects.at(-1) as GitObject, parent, 'At a limit\n');
  await send(server.gitUrl(path), pushBody(parent, [...objects, commit], ref));
  return idOf(commit);
}

const manyFiles: Trial = (server, { changedFiles }) => {
  const side = Math.floor(Math.sqrt(changedFiles));
  function* objects(): Generator<GitObject> {
    const directories = [];
    for (const at of range(side)) {
      const blobs = range(side).map((index) => blobOf(`${at} ${index}\n`));
      const tree = treeOf(blobs.map((blob, index) => entryOf(`${index}`, blob)));
      directories.push(entryOf(`${at}`, tree));
      yield* [...blobs, tree];
    }
    const top = treeOf(directories);
    yield* [top, commitOf(top, ZERO, 'At a limit\n')];
  }
  return send(server.gitUrl('/many'), pushBody(ZERO, objects()));
};

const wideDirectory: Trial = async (server, { treeBytes, changedFiles }) => {
  const nameBytes = Math.ceil(treeBytes / changedFiles) - ENTRY_BYTES;
  const blob = blobOf('one of many\n');
  const file = entryOf('', blob);
  const entries = range(Math.floor(treeBytes / (nameBytes + ENTRY_BYTES))).map((index) => ({
    ...file,
    name: `${index}`.padStart(nameBytes, '0'),
  }));
  const base = await land(server, '/wide', ZERO, [blob, treeOf(entries)]);
  const next = await land(server, '/wide', base, [treeOf(entries.slice(1))]);
  await land(server, '/wide', next, [treeOf(entries.slice(2))], PROPOSE);
  await server.api('GET', '/tree?path=/wide');
};

const deepDirectory: Trial = (server, { nesting }) => {
  const objects = [blobOf('at the bottom\n')];
  while (objects.length <= nesting) objects.push(treeOf([entryOf('d', objects.at(-1) as GitObject)]));
  return land(server, '/deep', ZERO, objects);
};

const largestFile: Trial = async (server, { objectBytes }) => {
  const blob: GitObject = { type: 'blob', body: Buffer.alloc(objectBytes - SLACK_BYTES, 'x') };
  await land(server, '/large', ZERO, [blob, treeOf([entryOf('file', blob)])]);
  await run('git', ['clone', '--quiet', '--bare', server.gitUrl('/large'), scratch('copy')]);
};

/** Both sides change one text file, so that git has to merge it. */
const largestMerge: Trial = async (server, { objectBytes }) => {
  const version = (first: string, last: string): GitObject[] => {
    const body = Buffer.alloc(Math.min(objectBytes / 2, MERGED_BYTES), `${'x'.repeat(1023)}\n`);
    body.write(first);
    body.write(last, body.length - 2);
    const blob: GitObject = { type: 'blob', body };
    return [blob, treeOf([entryOf('file', blob)])];
  };
  const base = await land(server, '/text', ZERO, version('a', 'a'));
  await land(server, '/text', base, version('b', 'a'));
  await land(server, '/text', base, version('a', 'b'), PROPOSE);
};

const largestPack: Trial = async (server, { packBytes }) => {
  const parts = 64;
  function* files(): Files {
    for (const index of range(parts)) yield [`part-${index}`, Buffer.alloc(0.999 * (packBytes / parts), `${index}`)];
  }
  const uncompressed = ['-c', 'core.compression=0', '-c', 'pack.depth=0'];
  const cwd = await buildRepository([files()], ...uncompressed);
  await run('git', [...uncompressed, 'push', '--quiet', server.gitUrl('/pack'), 'main'], { cwd });
  await run('git', ['clone', '--quiet', '--bare', server.gitUrl('/pack'), scratch('copy')]);
};

const largeBodies: Trial = (server, { bodyBytes }) => {
  const commit = (index: number): object => ({
    path: `/bodies/${index}`,
    message: 'At a limit',
    author: { name: 'Sender', email: 'sender@example.com' },
    files: [{ path: 'file', content: `${index}`.repeat(bodyBytes - SLACK_BYTES) }],
  });
  return Promise.all(range(10).map((index) => server.api('POST', '/commits', commit(index))));
};

const manyPushes: Trial = (server, limits) => {
  const bodies = range(limits.tokenRequests).map((index) => pushBody(ZERO, largeCommits(`${index}`, 1, limits)));
  return Promise.all(bodies.map((body, index) => send(server.gitUrl(`/crowd/${index}`), body)));
};

export const TRIALS: Record<string, Trial> = {
  'pushCommits commits of commitBytes': (server, limits) => landLargeCommits(server, MAIN, limits.pushCommits, limits),
  'proposalCommits commits of commitBytes': (server, limits) =>
    landLargeCommits(server, PROPOSE, limits.proposalCommits, limits),
  'an import of as many': (server, limits) => landLargeCommits(server, IMPORT_REF, limits.proposalCommits, limits),
  'tokenRequests pushes of commitBytes at once': manyPushes,
  'ten requests of bodyBytes at once': largeBodies,
  'nesting directories within each other': deepDirectory,
  'changedFiles new files': manyFiles,
  'a directory of treeBytes, changed and listed': wideDirectory,
  'a file of objectBytes, in and out': largestFile,
  'the largest text merge': largestMerge,
  'a pack of packBytes, in and out': largestPack,
};
