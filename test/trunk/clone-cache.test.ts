import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { CloneCache } from '../../git/clone-cache';
import { ObjectStore } from '../../git/store';
import { uploadPack } from '../../git/upload-pack';
import { loadSettings } from '../../runtime/settings';
import { noise, scratch, useServer } from '../support';

const KIB = 1024;
const server = useServer({ settings: { storage: { cloneCacheBytes: 1024 * KIB } } });

/** The kept answers, each by its inode: one that is made again is another. */
function kept() {
  const directory = join(server.dataDir, 'clones');
  const names = existsSync(directory) ? readdirSync(directory) : [];
  return names.map((name) => `${name} ${statSync(join(directory, name), { throwIfNoEntry: false })?.ino}`);
}

test.each(['2', '0'])('clones in protocol %s share one answer until a ref moves', async (version) => {
  const path = `/shared-${version}`;
  const clone = () => server.clone(path, undefined, '--config', `protocol.version=${version}`);
  const author = await server.seed(path, { large: noise(300 * KIB) });
  const before = kept();

  const clones = await Promise.all([clone(), clone(), clone()]);
  const answers = kept();
  clones.push(await clone());

  expect(answers.filter((name) => !before.includes(name))).toHaveLength(1);
  expect(kept()).toEqual(answers);
  for (const one of clones) expect(await one.git('rev-parse', 'HEAD')).toBe(await author.git('rev-parse', 'HEAD'));

  await server.api('POST', '/tags', { path, name: 'v1', message: 'First' });
  expect(await (await clone()).git('tag')).toBe('v1');
  await author.commitAndPush({ later: 'later' });
  expect(await (await clone()).git('ls-files')).toBe('large\nlater');
});

test('identical clones that come at the same moment, more than have a turn, start git once', async () => {
  const id = await (await server.seed('/crowded', { large: noise(300 * KIB) })).head();
  // A store in this process, so that all 30 begin in one tick.
  const store = await ObjectStore.open(loadSettings({ data: server.dataDir }, '', {}));
  const list = { head: 'refs/heads/main', refs: [{ name: 'refs/heads/main', id }] };
  const request = { body: Buffer.from(`0032want ${id}\n00000009done\n`), lines: [`want ${id}`], version: 0 as const };
  const started = jest.spyOn(store, 'withScratch');
  const clone = async () => {
    const pieces: Buffer[] = [];
    const write = (piece: Buffer, _: unknown, done: () => void) => {
      pieces.push(Buffer.from(piece));
      done();
    };
    await uploadPack(store, list, request, new Writable({ write }));
    return Buffer.concat(pieces);
  };

  const answers = await Promise.all(Array.from({ length: 30 }, clone)).finally(() => store.close());

  expect(started).toHaveBeenCalledTimes(1);
  expect(answers[0].length).toBeGreaterThan(300 * KIB);
  for (const answer of answers) expect(answer.equals(answers[0])).toBe(true);
});

test('a shallow clone does not get the answer to a whole one', async () => {
  const author = await server.seed('/deep', { large: noise(300 * KIB) });
  await author.commitAndPush({ second: 'second' });
  await server.clone('/deep');

  const shallow = await server.clone('/deep', undefined, '--depth=1');

  expect(await shallow.git('rev-list', '--count', 'HEAD')).toBe('1');
  expect(await (await server.clone('/deep')).git('rev-list', '--count', 'HEAD')).toBe('2');
});

test('the answers stay within their bound, and neither a small nor an oversized one is kept', async () => {
  for (const [name, size] of Object.entries({ a: 400, b: 400, c: 400 })) {
    await server.seed(`/${name}`, { large: noise(size * KIB) });
    await server.clone(`/${name}`);
  }
  const answers = kept();
  expect(answers).toHaveLength(2);

  for (const [name, size] of Object.entries({ small: 10, huge: 1500 })) {
    await server.seed(`/${name}`, { large: noise(size * KIB) });
    expect(await server.files(`/${name}`)).toEqual(['large']);
  }
  expect(kept()).toEqual(answers);
});

test.each([false, true])('an answer that git is making is kept unless the cache is cleared: %s', async (isCleared) => {
  const cache = new CloneCache(join(scratch(), 'clones'), Infinity, () => Infinity);

  await cache.keep('key', async (copy) => {
    if (isCleared) cache.clear();
    await copy(noise(300 * KIB));
    return { exitCode: 0, stderr: '' };
  });

  expect(existsSync(join(cache.directory, 'key'))).toBe(!isCleared);
});
