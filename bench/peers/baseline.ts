import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { run, scratch, ServerProcess } from '../support';
import { plainPeer, type Peer } from './peer';

/** `git http-backend`, with a password as Trunkline has, and syncing what it accepts as Trunkline does. */
export async function startHttpBackend(): Promise<{ pid: number; url: string }> {
  const home = scratch('baseline');
  const cwd = join(home, 'monorepo.git');
  await run('git', ['init', '--quiet', '--bare', '--initial-branch=main', cwd]);
  await run('git', ['config', 'core.fsync', 'committed'], { cwd });
  const credentials = `agent:${randomUUID()}`;
  const server = new ServerProcess([process.execPath, join(__dirname, 'http-backend.js')], join(home, 'log'), {
    env: { GIT_PROJECT_ROOT: home, CREDENTIALS: credentials },
  });
  const port = await server.printed(/port (\d+)\n/);
  return { pid: server.pid, url: `http://${credentials}@127.0.0.1:${port}/monorepo.git` };
}

export async function startBaseline(fixture: string): Promise<Peer> {
  const { pid, url } = await startHttpBackend();
  return plainPeer('git http-backend', pid, url, fixture);
}

/** The settings and variables that make a Trunkline keep a mirror of a directory at this URL. */
export function mirrorTo(url: string, path: string): { settings: { mirrors: object[] }; env: NodeJS.ProcessEnv } {
  const { origin, pathname, username, password } = new URL(url);
  const mirror = { name: 'copy', path, url: origin + pathname, user: username, secret: '${env:MIRROR_SECRET}' };
  return { settings: { mirrors: [mirror] }, env: { MIRROR_SECRET: password } };
}
