import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Item } from '../../client';
import { range } from '../measure/samples';
import { Agent, scratch, type Trunkline } from '../support';

const LOOK_EVERY_MS = 100;
const GIVE_UP_MS = 20 * 60_000;

/** A directory with one required check, which takes a set time and fails if any file's name ends in `.bad`. */
export class CheckedDirectory {
  private constructor(
    private readonly server: Trunkline,
    readonly path: string,
    readonly agent: Agent,
    private readonly command: string,
  ) {}

  /** With `train`, runners run the check, with those settings. Without, it waits for `attest`. */
  static async create(server: Trunkline, path: string, seconds: number, train?: object): Promise<CheckedDirectory> {
    const agent = await Agent.clone(server.gitUrl(path), scratch('checked'), 'agent');
    await agent.commit({ 'README.md': path }, 'Start');
    await agent.git('push', '--quiet', 'origin', 'HEAD:main');
    const run = `sleep ${seconds}; for file in *.bad; do test ! -e "$file" || { echo "$file is broken"; exit 1; }; done`;
    const made = new CheckedDirectory(server, path, agent, run);
    const policy = train
      ? { requiredChecks: [{ name: 'test', run, ...train }] }
      : { requiredChecks: [{ name: 'test' }], trustedIssuers: [{ name: 'ci', publicKey: await made.makeKey() }] };
    await server.api('PUT', `/policies?path=${path}`, policy);
    return made;
  }

  /** Proposes a change that adds this file, and gives the proposal's id once it waits. */
  async propose(file: string): Promise<number> {
    const author = { name: 'agent', email: 'agent@example.com' };
    const change = { path: this.path, message: `Add ${file}`, author, files: [{ path: file, content: file }] };
    const { id, state } = await this.server.api<Answer<'POST /commits'>>('POST', '/commits', change);
    if (state !== 'blocked') throw new Error(`Proposal ${id} should wait for its check, and is ${state}`);
    return id;
  }

  proposals(state: string, limit = 1000): Promise<Item<'GET /proposals'>[]> {
    return this.list('proposals', `state=${state}&limit=${limit}`);
  }

  runs(): Promise<Item<'GET /runs'>[]> {
    return this.list('runs', 'limit=1000');
  }

  /** Resolves once every proposal has landed or been rejected. */
  async untilDecided(): Promise<void> {
    for (const giveUpAt = Date.now() + GIVE_UP_MS; Date.now() < giveUpAt; await sleep(LOOK_EVERY_MS)) {
      if ((await this.proposals('blocked', 1)).length === 0 && (await this.undecided()).length === 0) return;
    }
    throw new Error(`Proposals still wait in ${this.path}`);
  }

  /** Runs `trunkline attest run`, and gives whether it found anything to test. */
  async attest(id: number): Promise<boolean> {
    const { stderr } = await this.server.cli(
      'attest',
      'run',
      `${id}`,
      '--key',
      this.key,
      '--',
      'sh',
      '-c',
      this.command,
    );
    if (stderr.includes('No policy trusts')) throw new Error(stderr);
    return stderr.includes('Running test');
  }

  /** CI with no train: each job attests the oldest proposal that no other has, until all are decided. Gives the runs. */
  async attestInLoops(jobs: number): Promise<number> {
    const taken = new Set<number>();
    let runs = 0;
    const loop = async (): Promise<void> => {
      for (let waiting; (waiting = await this.undecided()).length > 0;) {
        const next = waiting.findLast(({ id, state }) => state === 'blocked' && !taken.has(id));
        if (!next) {
          await sleep(5 * LOOK_EVERY_MS);
          continue;
        }
        taken.add(next.id);
        if (await this.attest(next.id)) runs++;
        taken.delete(next.id);
      }
    };
    await Promise.all(range(jobs).map(loop));
    return runs;
  }

  /** What stock git finds on main, beside the README. */
  async landedFiles(): Promise<string[]> {
    await this.agent.git('fetch', '--quiet', 'origin');
    const names = await this.agent.git('ls-tree', '--name-only', 'origin/main');
    return names.split('\n').filter((name) => name !== 'README.md');
  }

  private get key(): string {
    return join(this.agent.dir, '../ci.key');
  }

  private async makeKey(): Promise<string> {
    return (await this.server.cli('attest', 'keygen', this.key)).stdout.trim();
  }

  private async undecided(): Promise<Item<'GET /proposals'>[]> {
    return (await this.proposals('active')).filter(({ state }) => state !== 'rejected');
  }

  private async list<T>(what: string, query: string): Promise<T[]> {
    return (await this.server.api<{ items: T[] }>('GET', `/${what}?path=${this.path}&${query}`)).items;
  }
}
