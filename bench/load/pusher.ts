import { join } from 'node:path';
import { MAIN } from '../../core/push';
import { Turns } from '../../runtime/turns';
import { range } from '../measure/samples';
import { MARK, type Peer } from '../peers/peer';
import { Agent, scratch } from '../support';
import { fileName, projectPath } from './fixtures';
import { Shell } from './shell';

export interface Landing {
  at: number;
  /** From the first push of the commit to the one that was accepted, with the pulls between. */
  tookMs: number;
}

export interface Assignment {
  path: string;
  file: string;
  ref: string;
}

const CLONES_AT_ONCE = 4;
let pusherCount = 0;

export function ownDirectory(index: number): Assignment {
  return { path: projectPath(index), file: fileName(0), ref: MAIN };
}

/** The workload's agent: it changes its one file, commits and pushes. If refused, it pulls and pushes again. */
export class Pusher {
  /** The changes that the server accepted. */
  readonly marks: string[] = [];
  /** What git said each time it was refused. */
  readonly refusals: string[] = [];
  /** The time spent so far on a commit that has not landed. No second one is made, which would be squashed with it. */
  private spentMs?: number;

  private constructor(
    private readonly name: string,
    readonly shell: Shell,
    private readonly assignment: Assignment,
  ) {}

  static async clone(peer: Peer, assignment: Assignment): Promise<Pusher> {
    const { url, within } = peer.workplace(assignment.path);
    const agent = await Agent.clone(url, scratch('agent'), `agent-${++pusherCount}`);
    return new Pusher(agent.name, new Shell(join(agent.dir, within), agent.identity), assignment);
  }

  static cloneMany(peer: Peer, count: number, assign: (index: number) => Assignment): Promise<Pusher[]> {
    const turns = new Turns({ name: 'clones', atOnce: CLONES_AT_ONCE });
    return Promise.all(range(count).map((index) => turns.run(() => Pusher.clone(peer, assign(index)))));
  }

  /** One push. Gives undefined if it was refused. */
  async attempt(): Promise<Landing | undefined> {
    const { file, ref } = this.assignment;
    const mark = `${MARK} ${this.marks.length + 1} by ${this.name}`;
    if (this.spentMs === undefined) await this.shell.run(`echo ${mark} >${file} && git commit -q -m '${mark}' -a`);
    const startedAt = performance.now();
    if (this.spentMs !== undefined) await this.shell.run('git pull -q --rebase');
    const { ok, output } = await this.shell.tryRun(`git push -q origin HEAD:${ref}`);
    const at = performance.now();
    const tookMs = (this.spentMs ?? 0) + at - startedAt;
    this.spentMs = ok ? undefined : tookMs;
    if (ok) this.marks.push(mark);
    else this.refusals.push(output);
    return ok ? { at, tookMs } : undefined;
  }

  /** The time of one push that nothing competes with. */
  async pushAlone(): Promise<number> {
    const landing = await this.attempt();
    if (!landing) throw new Error(`A lone push was refused: ${this.refusals.at(-1)}`);
    return landing.tookMs;
  }
}

export function marksOf(pushers: Pusher[]): string[] {
  return pushers.flatMap(({ marks }) => marks);
}

export function refusalsOf(pushers: Pusher[]): string[] {
  return pushers.flatMap(({ refusals }) => refusals);
}

/** Keeps every agent pushing for as long as `work` runs, then lets each finish its attempt. `landings` grows meanwhile. */
export async function whilePushing<T>(pushers: Pusher[], work: (landings: Landing[]) => Promise<T>): Promise<T> {
  const landings: Landing[] = [];
  let going = true;
  const loops = pushers.map(async (pusher) => {
    while (going) {
      const landing = await pusher.attempt();
      if (landing) landings.push(landing);
    }
  });
  const [result] = await Promise.all([work(landings).finally(() => (going = false)), ...loops]);
  return result;
}
