import { Agent } from 'node:http';
import { ZERO, type Oid } from '../../core/oid';
import { idOf } from '../../git/object';
import { range, timeMs } from '../measure/samples';
import { MARK } from '../peers/peer';
import type { Trunkline } from '../support';
import { fileName, projectPath } from './fixtures';
import { blobOf, commitOf, entryOf, pushBody, send, treeOf } from './raw';

interface Sender {
  path: string;
  /** Each builds on the one before. */
  pushes: { mark: string; body: Buffer }[];
  tip: Oid;
}

function addPush(sender: Sender, mark: string): void {
  const blob = blobOf(`${mark}\n`);
  const tree = treeOf([entryOf(fileName(0), blob)]);
  const commit = commitOf(tree, sender.tip, `${mark}\n`);
  sender.pushes.push({ mark, body: pushBody(sender.tip, [blob, tree, commit]) });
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
      const url = this.server.gitUrl(path);
      for (const { mark, body } of pushes.splice(0)) {
        await send(url, body, agent);
        this.marks.push(mark);
        onLanding?.();
      }
    };
    return timeMs(() => Promise.all(this.senders.map(sendAll))).finally(() => agent.destroy());
  }
}
