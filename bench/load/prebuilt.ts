import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { deflateSync } from 'node:zlib';
import { ZERO, type Oid } from '../../core/oid';
import { MAIN } from '../../core/push';
import { encodeCommit } from '../../git/commit';
import { idOf, type GitObject } from '../../git/object';
import { section } from '../../git/pkt-line';
import { encodeTree } from '../../git/tree';
import { range, timeMs } from '../measure/samples';
import { MARK } from '../peers/peer';
import { throwIfEnding, type Trunkline } from '../support';
import { fileName, projectPath } from './fixtures';

const PACK_TYPES = { commit: 1, tree: 2, blob: 3, tag: 4 };

interface Sender {
  path: string;
  /** Each builds on the one before. */
  pushes: { mark: string; body: Buffer }[];
  tip: Oid;
}

function packEntry({ type, body }: GitObject): Buffer {
  const header = [(PACK_TYPES[type] << 4) | (body.length & 0xf)];
  for (let rest = body.length >> 4; rest > 0; rest >>= 7) header.push(rest & 0x7f);
  const continued = header.map((byte, index) => (index < header.length - 1 ? byte | 0x80 : byte));
  return Buffer.concat([Buffer.from(continued), deflateSync(body)]);
}

function pack(objects: GitObject[]): Buffer {
  const content = Buffer.concat([
    Buffer.from('PACK\0\0\0\x02\0\0\0'),
    Buffer.of(objects.length),
    ...objects.map(packEntry),
  ]);
  return Buffer.concat([content, createHash('sha1').update(content).digest()]);
}

function addPush(sender: Sender, mark: string): void {
  const blob: GitObject = { type: 'blob', body: Buffer.from(`${mark}\n`) };
  const entries = [{ mode: '100644', name: fileName(0), id: idOf(blob) }];
  const tree: GitObject = { type: 'tree', body: Buffer.from(encodeTree(entries), 'latin1') };
  const author = { identity: 'Sender <sender@example.com>', seconds: Math.floor(Date.now() / 1000), zone: '+0000' };
  const parents = sender.tip === ZERO ? [] : [sender.tip];
  const commit: GitObject = {
    type: 'commit',
    body: encodeCommit({ tree: idOf(tree), parents, author, committer: author, message: `${mark}\n` }),
  };
  const command = section([`${sender.tip} ${idOf(commit)} ${MAIN}\0report-status`]);
  sender.pushes.push({ mark, body: Buffer.concat([Buffer.from(command), pack([commit, tree, blob])]) });
  sender.tip = idOf(commit);
}

/** Pushes that are built beforehand and sent straight over HTTP, so that no git client competes for the cores. */
export class PrebuiltPushes {
  /** The changes that the server accepted. */
  readonly marks: string[] = [];
  private readonly senders: Sender[];

  constructor(
    private readonly server: Trunkline,
    senders: number,
  ) {
    this.senders = range(senders).map((index) => ({ path: `/prebuilt${projectPath(index)}`, pushes: [], tip: ZERO }));
  }

  /** Lands this many more, each sender in its own directory, and gives the time that took. A refusal is thrown. */
  async land(count: number, onLanding?: () => void): Promise<number> {
    for (const index of range(count)) {
      addPush(this.senders[index % this.senders.length] as Sender, `${MARK} ${this.marks.length + index} by a sender`);
    }
    const agent = new Agent({ keepAlive: true });
    const sendAll = async ({ path, pushes }: Sender): Promise<void> => {
      const url = `${this.server.gitUrl(path)}/git-receive-pack`;
      for (const { mark, body } of pushes.splice(0)) {
        await send(url, body, agent);
        this.marks.push(mark);
        onLanding?.();
      }
    };
    return timeMs(() => Promise.all(this.senders.map(sendAll))).finally(() => agent.destroy());
  }
}

async function send(url: string, body: Buffer, agent: Agent): Promise<void> {
  throwIfEnding();
  const headers = { 'Content-Type': 'application/x-git-receive-pack-request' };
  const sent = request(url, { method: 'POST', headers, agent }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  const report = await text(response);
  if (!report.includes(`ok ${MAIN}\n`)) throw new Error(`A prebuilt push was refused: ${report}`);
}
