import { once } from 'node:events';
import { request, type Agent, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { ZERO, type Oid } from '../../core/oid';
import { MAIN } from '../../core/push';
import { encodeCommit } from '../../git/commit';
import { idOf, type GitObject } from '../../git/object';
import { encodePack } from '../../git/pack';
import { section } from '../../git/pkt-line';
import { encodeTree, type TreeEntry } from '../../git/tree';
import { throwIfEnding } from '../support';

export function blobOf(content: string | Buffer): GitObject {
  return { type: 'blob', body: Buffer.from(content) };
}

export function entryOf(name: string, object: GitObject): TreeEntry {
  return { mode: object.type === 'tree' ? '40000' : '100644', name, id: idOf(object) };
}

export function treeOf(entries: TreeEntry[]): GitObject {
  return { type: 'tree', body: Buffer.from(encodeTree(entries), 'latin1') };
}

export function commitOf(tree: GitObject, parent: Oid, message: string): GitObject {
  const author = { identity: 'Sender <sender@example.com>', seconds: Math.floor(Date.now() / 1000), zone: '+0000' };
  const parents = parent === ZERO ? [] : [parent];
  return { type: 'commit', body: encodeCommit({ tree: idOf(tree), parents, author, committer: author, message }) };
}

/** What git would send to move `ref` to the last of these objects. Each is let go once it is packed. */
export function pushBody(oldId: Oid, objects: Iterable<GitObject>, ref = MAIN): Buffer {
  let last = blobOf('');
  function* noted(): Generator<GitObject> {
    for (last of objects) yield last;
  }
  const pack = encodePack(noted());
  return Buffer.concat([Buffer.from(section([`${oldId} ${idOf(last)} ${ref}\0report-status side-band-64k`])), pack]);
}

/** Posts a push to a directory's Git URL, and gives the server's report, whatever it says. */
export async function trySend(gitUrl: string, body: Buffer, agent: Agent | false = false): Promise<string> {
  throwIfEnding();
  const headers = { 'Content-Type': 'application/x-git-receive-pack-request' };
  const sent = request(`${gitUrl}/git-receive-pack`, { method: 'POST', headers, agent }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  return text(response);
}

export function isAccepted(report: string): boolean {
  return /[0-9a-f]{4}ok refs\//.test(report);
}

/** Throws a refusal. */
export async function send(gitUrl: string, body: Buffer, agent?: Agent): Promise<void> {
  const report = await trySend(gitUrl, body, agent);
  if (!isAccepted(report)) throw new Error(`A prebuilt push was refused: ${report}`);
}
