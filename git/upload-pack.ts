import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { oneLine } from '../core/text';
import { ProtocolError } from './pkt-line';
import { GitError, startGit } from './process';
import { withRefs, type RefList } from './refs';
import type { ObjectStore } from './store';

const CONFIG = {
  // The tip may move between a client's two requests, and a squash's originals are fetched by id.
  'uploadpack.allowAnySHA1InWant': 'true',
  'uploadpack.allowFilter': 'true',
  'pack.windowMemory': '32m',
  'pack.deltaCacheSize': '16m',
};

/** How git words a mistake of the client's. Anything else is a fault of the server's. */
const BAD_REQUEST =
  /not our ref|protocol error|expected|unknown|invalid|no command|hung up|deepen|no commits selected/i;

/** Streams git's answer to one fetch request, and leaves `output` open. */
export function uploadPack(
  store: ObjectStore,
  list: RefList,
  request: { body: Buffer; version: 0 | 2 },
  output: Writable,
): Promise<void> {
  return store.slots(() =>
    withRefs(store, list, async ({ gitDir, env }) => {
      const { child, exited } = startGit(['upload-pack', '--stateless-rpc', '--', gitDir], {
        config: CONFIG,
        env: { ...env, GIT_PROTOCOL: `version=${request.version}` },
      });
      child.stdin.end(request.body);
      try {
        await pipeline(child.stdout, output, { end: false });
      } catch (error) {
        // The client has gone. End the whole group, since pack-objects would work on until it next wrote.
        if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) process.kill(-child.pid);
        child.stdout.destroy();
        await exited;
        throw error;
      }
      const result = await exited;
      if (result.exitCode === 128 && BAD_REQUEST.test(result.stderr)) throw new ProtocolError(oneLine(result.stderr));
      if (result.exitCode !== 0) throw new GitError('upload-pack', result);
    }),
  );
}
