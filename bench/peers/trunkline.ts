import { IMPORT_REF } from '../../core/push';
import { run, Trunkline, type ServerProcess } from '../support';
import { tipAt, type Peer } from './peer';

export interface TrunklinePeer extends Peer {
  server: Trunkline;
}

export async function importAt(server: Trunkline, path: string, fixture: string): Promise<void> {
  await run('git', ['push', '--quiet', server.gitUrl(path), `main:${IMPORT_REF}`], { cwd: fixture });
}

/** Imports the fixture at the root of a running server. */
export async function trunklinePeer(
  server: Trunkline,
  { pid }: ServerProcess,
  fixture: string,
): Promise<TrunklinePeer> {
  await importAt(server, '/', fixture);
  const rootUrl = server.gitUrl('/');
  const workplace: Peer['workplace'] = (path) => ({ url: server.gitUrl(path), within: '.' });
  return { name: 'Trunkline', pid, server, rootUrl, workplace, base: await tipAt(rootUrl) };
}

/** `trunkline serve` with every setting at its default. */
export async function startTrunkline(fixture: string): Promise<TrunklinePeer> {
  const server = new Trunkline();
  return trunklinePeer(server, await server.start('serve'), fixture);
}
