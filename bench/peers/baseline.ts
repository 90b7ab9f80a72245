import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { run, scratch, ServerProcess } from '../support';
import { plainPeer, type Peer } from './peer';

/** `git http-backend`, with a password as Trunkline has, and syncing what it accepts as Trunkline does. */
export async function startBaseline(fixture: string): Promise<Peer> {
  const home = scratch('baseline');
  const cwd = join(home, 'monorepo.git');
  await run('git', ['init', '--quiet', '--bare', '--initial-branch=main', cwd]);
  await run('git', ['config', 'core.fsync', 'committed'], { cwd });
  const credentials = `agent:${randomUUID()}`;
  const server = new ServerProcess([process.execPath, join(__dirname, 'http-backend.js')], join(home, 'log'), {
    env: { GIT_PROJECT_ROOT: home, CREDENTIALS: credentials },
  });
  const port = await server.printed(/port (\d+)\n/);
  return plainPeer('git http-backend', server.pid, `http://${credentials}@127.0.0.1:${port}/monorepo.git`, fixture);
}
