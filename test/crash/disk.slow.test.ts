import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectWhole, noise, scratch, TestServer, useServer } from '../support';
import { holdPush, readyToPush, rootOf } from './support';

const DISK_BYTES = 8 * 1024 * 1024;

/** Runs a command with a small file system of its own at this directory. */
const onSmallDisk = (directory: string) => [
  ...['unshare', '--user', '--map-root-user', '--mount', 'sh', '-c'],
  ...[`mount -t tmpfs -o size=${DISK_BYTES} small "$0" && exec "$@"`, directory],
];

describe('with less room than limits.freeDiskBytes', () => {
  const server = useServer();

  test('pushes are refused, clones work, and nothing is damaged', async () => {
    const clone = await readyToPush(server, '/app');
    server.options.settings = { limits: { freeDiskBytes: Number.MAX_SAFE_INTEGER } };
    await server.restart();

    expect(await clone.tryPush()).toMatchObject({ refusal: 'DISK_FULL' });

    expect(await server.files('/app')).toEqual(['base']);
    expect((await fetch(`${server.url}/readyz`)).status).toBe(503);
    await expectWhole(server);
  });
});

// Only a system that lets a user mount a tmpfs can run out of room for real.
const [program, ...args] = onSmallDisk(scratch('probe'));
if (spawnSync(program, [...args, 'true']).status === 0) {
  describe('on a disk that really fills, with no margin set', () => {
    const server = new TestServer({ settings: { limits: { freeDiskBytes: 0 } } });
    beforeAll(() => {
      mkdirSync(server.dataDir);
      server.options.launcher = onSmallDisk(server.dataDir);
      return server.create();
    });
    afterAll(() => server.stop());

    const onDisk = (name: string) => join(`/proc/${server.main.child.pid}/root`, server.dataDir, name);
    const fill = () => expect(() => writeFileSync(onDisk('filler'), Buffer.alloc(DISK_BYTES))).toThrow('ENOSPC');

    async function expectNoHarm(clone, root) {
      expect(await rootOf(server)).toEqual(root);
      rmSync(onDisk('filler'));
      expect(await server.files(clone.path)).toEqual(['base']);
      await expectWhole(server);
      await clone.push();
      await (await server.clone('/')).git('fsck', '--strict');
    }

    test('a push whose pack cannot be stored is refused, and lands once there is room', async () => {
      const clone = await readyToPush(server, '/pack');
      const root = await rootOf(server);
      fill();

      expect(await clone.tryPush()).toMatchObject({ refusal: 'DISK_FULL' });

      await expectNoHarm(clone, root);
    });

    test('a round that cannot store its commits is refused, and lands once there is room', async () => {
      const clone = await readyToPush(server, '/round', 2);
      const root = await rootOf(server);
      const push = await holdPush(server, clone, 'land.locked');
      fill();

      expect(await push.finish()).toMatchObject({ refusal: 'DISK_FULL' });

      await expectNoHarm(clone, root);
    });

    test('with no free byte, clones and fetches work, and gc makes room', async () => {
      const clone = await server.seed('/kept', { file: noise(DISK_BYTES / 8), 'sub/file': 'no view yet' });
      const stale = await server.clone('/kept');
      const tip = await clone.commitAndPush({ more: 'work' });
      await stale.commit({ garbage: noise(DISK_BYTES / 8) });
      expect(await stale.tryPush('HEAD:refs/heads/main', '--force')).toMatchObject({ ok: false });
      fill();

      expect(await (await server.clone('/kept')).head()).toBe(tip);
      expect(await (await server.clone('/kept', 'admin', '--depth=1', '-c', 'protocol.version=0')).head()).toBe(tip);
      await stale.git('fetch');
      expect(await stale.head('origin/main')).toBe(tip);
      await expect(server.clone('/kept/sub')).rejects.toThrow('DISK_FULL');
      expect(await server.cli(['gc', '--grace', '0'])).toMatchObject({ code: 0 });

      await clone.commitAndPush({ after: 'gc' });
      rmSync(onDisk('filler'));
      await expectWhole(server);
    });

    test('a pack larger than the disk is refused, and gives its room back', async () => {
      const clone = await readyToPush(server, '/large', 0);
      await clone.commit({ large: noise(DISK_BYTES) });

      expect(await clone.tryPush()).toMatchObject({ refusal: 'DISK_FULL' });

      writeFileSync(onDisk('room'), Buffer.alloc(DISK_BYTES / 2));
      await server.seed('/large', { small: 'work' });
      await expectWhole(server);
    });
  });
}
