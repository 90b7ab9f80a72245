import { createHash } from 'node:crypto';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Clone, noise, useServer } from '../support';
import { contentOf, TRACK, useGitLfs } from './support';

useGitLfs();
const server = useServer({ tokens: { artist: { paths: ['/game/art', '/100% 文档'] }, coder: { paths: ['/game'] } } });

async function stage(clone: Clone, files: Record<string, string | Buffer>) {
  await clone.git('lfs', 'install', '--local');
  await clone.commit({ ...TRACK, ...files });
  return clone;
}

function storedIn(clone: Clone, content: Buffer) {
  const oid = createHash('sha256').update(content).digest('hex');
  return join(clone.dir, '.git/lfs/objects', oid.slice(0, 2), oid.slice(2, 4), oid);
}

test('a file pushed through one directory checks out through its parent and the root', async () => {
  const content = noise(3_000_000);
  const clone = await stage(await server.clone('/100% 文档/maps', 'artist'), { 'big.bin': content });
  await clone.push();
  expect(await clone.git('show', 'HEAD:big.bin')).toContain('size 3000000');

  expect(contentOf(await server.clone('/100% 文档', 'coder'), 'maps/big.bin').equals(content)).toBe(true);
  expect(contentOf(await server.clone('/', 'coder'), '100% 文档/maps/big.bin').equals(content)).toBe(true);
});

test('a damaged file, and a token out of scope, stop the push with the reason', async () => {
  const content = noise(1000);
  const clone = await stage(await server.clone('/damaged'), { 'a.bin': content });
  const outside = await clone.tryGit('lfs', 'push', server.gitUrl('/damaged', 'artist'), 'main');
  expect(outside).toMatchObject({ ok: false, stderr: expect.stringContaining('(OUT_OF_SCOPE)') });

  chmodSync(storedIn(clone, content), 0o644);
  writeFileSync(storedIn(clone, content), noise(1000));
  await clone.git('config', 'lfs.transfer.maxRetries', '1');
  const damaged = await clone.tryPush();
  expect(damaged.ok).toBe(false);
  expect(damaged.stdout + damaged.stderr).toContain('LFS_HASH_MISMATCH');
  expect(await server.tip('/damaged')).toBeUndefined();
});

test('a lock taken in a directory holds in its parent, until its owner or an admin releases it', async () => {
  await (await stage(await server.clone('/game'), { 'art/hero.bin': 'v1', 'art2/hero.bin': 'v1' })).push();
  const [art, game, root] = await Promise.all([
    server.clone('/game/art', 'artist'),
    server.clone('/game', 'coder'),
    server.clone('/'),
  ]);
  const locksIn = async (clone: Clone) =>
    JSON.parse(await clone.git('lfs', 'locks', '--json')).map(({ path, owner }) => `${path} ${owner.name}`);
  await art.git('lfs', 'lock', 'hero.bin');
  await game.git('lfs', 'lock', 'art2/hero.bin');
  expect(await locksIn(art)).toEqual(['hero.bin artist']);
  expect(await locksIn(root)).toEqual(['game/art/hero.bin artist', 'game/art2/hero.bin coder']);
  expect((await game.tryGit('lfs', 'lock', 'art/hero.bin')).stderr).toContain('locked by artist');

  await game.git('config', 'lfs.locksverify', 'true');
  await game.commit({ 'art/hero.bin': 'v2' });
  expect(await game.tryPush()).toMatchObject({ ok: false, stdout: expect.stringContaining('art/hero.bin - artist') });
  expect((await game.tryGit('lfs', 'unlock', 'art/hero.bin')).stderr).toContain('(LFS_LOCKED)');
  expect((await game.tryGit('lfs', 'unlock', '--force', 'art/hero.bin')).stderr).toContain('(ROLE_REQUIRED)');

  await art.git('lfs', 'unlock', 'hero.bin');
  await game.push();
  await root.git('lfs', 'unlock', '--force', 'game/art2/hero.bin');
  expect(await locksIn(game)).toEqual([]);
});

describe('import', () => {
  async function source() {
    const [old, latest] = [noise(100), noise(100)];
    const clone = await stage(await Clone.init(), { 'a.bin': old });
    await clone.commit({ 'a.bin': latest });
    return { clone, old, latest };
  }

  test.each([
    ['a directory', '/from-directory', ''],
    ['a URL', '/from-url', 'file://'],
    ['a directory into a mount', '/third-party/assets', ''],
  ])('from %s brings the objects of all its history', async (_, path, scheme) => {
    const { clone, old, latest } = await source();
    expect(await server.cli(['import', scheme + clone.dir, '--at', path])).toMatchObject({ code: 0 });
    const imported = await server.clone(path);
    expect(contentOf(imported, 'a.bin')).toEqual(latest);
    await imported.git('checkout', 'HEAD^');
    expect(contentOf(imported, 'a.bin')).toEqual(old);
  });

  test('uploads here, though the source names another LFS server', async () => {
    const { clone, latest } = await source();
    await clone.commit({ '.lfsconfig': `[lfs]\nurl = ${server.url}/not-an-endpoint\n` });
    const result = await server.cli(['import', clone.dir, '--at', '/configured']);
    expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('.lfsconfig') });
    expect(contentOf(await server.clone('/'), 'configured/a.bin')).toEqual(latest);
  });

  test('brings no history whose objects the source lacks, unless told to skip them', async () => {
    const { clone, old } = await source();
    rmSync(storedIn(clone, old));
    const result = await server.cli(['import', clone.dir, '--at', '/lacking']);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('git lfs fetch --all') });
    expect(await server.tip('/lacking')).toBeUndefined();
    expect(await server.cli(['import', clone.dir, '--at', '/lacking', '--skip-lfs'])).toMatchObject({ code: 0 });
  });
});
