import fc from 'fast-check';
import { EMPTY_TREE } from '../../core/oid';
import { inOwnName } from '../../core/provenance';
import { encodeCommit } from '../../git/commit';
import { streamCommits } from '../../git/commit-stream';
import { Drafts, MissingObjectError } from '../../git/object';
import { ObjectStore } from '../../git/store';
import { Copier, fromAbove } from '../../monorepo/views/copies';
import { loadSettings } from '../../runtime/settings';
import { scratch } from '../support';

let store: ObjectStore;
beforeAll(async () => (store = await ObjectStore.open(loadSettings({ data: scratch() }, '', {}))));
afterAll(() => store.close());

async function stored(messages: string[]) {
  const drafts = new Drafts(store);
  const ids = messages.map((message, n) =>
    drafts.add('commit', encodeCommit({ ...inOwnName(n), message, tree: EMPTY_TREE, parents: [] })),
  );
  await store.write(drafts);
  return ids;
}

async function readAll(ids: string[]) {
  const commits = [];
  for await (const some of streamCommits(store, ids)) commits.push(...some);
  return commits;
}

test('commits come whole and in order, wherever the chunks of the stream end', async () => {
  const piece = fc.constantFrom('\n', 'x', `${EMPTY_TREE} commit 1\n`, '\xe9\0');
  const times = fc.oneof(fc.nat(40), fc.nat(40), fc.nat(5000));
  const messages = fc.sample(fc.tuple(piece, times), { seed: 7, numRuns: 400 }).map(([text, n]) => text.repeat(n));
  const ids = await stored(messages);

  const commits = await readAll(ids);

  expect(commits.map(({ id }) => id)).toEqual(ids);
  expect(commits.map(({ message }) => message)).toEqual(messages);
});

test('an id that is no commit is an error, and not a shorter history', async () => {
  const [id] = await stored(['Here']);

  for (const other of ['1'.repeat(40), EMPTY_TREE])
    await expect(readAll([id, other])).rejects.toThrow(MissingObjectError);
});

test('a copy that fails halfway gives up its turn', async () => {
  const ids = await stored(Array(30).fill('x'.repeat(900_000)));
  const copier = new Copier(fromAbove(['a']));

  await expect(copier.addAll(store, ids, () => Promise.reject(new Error('no room')))).rejects.toThrow('no room');

  expect(copier.copies.size).toBeLessThan(ids.length);
  expect(store.lanes.reads.shares()).toEqual([]);
});
