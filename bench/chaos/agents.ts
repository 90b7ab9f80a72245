import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, scratch, until, type Ran, type Random } from '../support';
import type { Outcome, Push, Sighting } from './checker';
import type { Cluster } from './cluster';
import { REVISED, type Reviser } from './reviser';
import { BAD, FOOTPRINT, type Trains } from './trains';

const DIRECT = 'refs/heads/main';
const PROPOSED = 'refs/for/main';
export const DIRECTORIES = ['/app', '/app/api', '/app/web', '/app/web/ui', '/lib', '/lib/util'];
const POSTS = [
  ...[...DIRECTORIES, '/lib/util'].map((directory) => ({ directory, ref: DIRECT })),
  ...['/', '/app/web', '/app/web', ...FOOTPRINT, ...FOOTPRINT].map((directory) => ({ directory, ref: PROPOSED })),
];

const LONGEST_PAUSE_MS = 600;
/** Agents that miss deadlines slow down. Otherwise, on a slow machine, their repeats alone keep every push late. */
const MOST_BACK_OFF = 32;
const MOST_REPEATS = 2;
/** One in so many changes to the check's footprint breaks the check. */
const BAD_ONE_IN = 5;

/** Agents that push with stock git until told to stop, and note what they were told. Each file is written once. */
export class Agents {
  readonly pushes: Push[] = [];
  readonly sightings: Sighting[] = [];
  private readonly home = scratch('agents');
  private loops: Promise<void>[] = [];
  private stopping = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly trains: Trains,
    /** The longest further pause before each push, but those that ride the train. */
    private readonly restMs: number,
  ) {}

  async start(random: Random): Promise<void> {
    for (const top of DIRECTORIES.filter((directory) => posix.dirname(directory) === '/')) await this.found(top);
    for (const top of FOOTPRINT) await this.found(top, [top]);
    await this.trains.requireCheck();
    const agents = await Promise.all(
      POSTS.map(async (post, n) => ({ ...post, agent: await this.clone(post.directory, `agent${n}`) })),
    );
    this.loops = agents.map(({ agent, directory, ref }) => this.work(agent, directory, ref, random.fork(agent.name)));
  }

  /** Adds the agent that amends its stacks. */
  async startRevising(reviser: Reviser, random: Random): Promise<void> {
    const agent = await this.clone(REVISED, 'reviser');
    const url = (): string => random.pick(this.cluster.gitUrls(REVISED));
    const work = async (): Promise<void> => {
      for (let n = 1; !this.stopping; n++) {
        await sleep(random.between(0, LONGEST_PAUSE_MS + this.restMs));
        if (!(await agent.tryGit('fetch', '--quiet', url(), 'main')).ok) continue;
        await agent.git('reset', '--quiet', '--hard', 'FETCH_HEAD');
        this.pushes.push(...(await reviser.revise(agent, n, url)));
      }
    };
    this.loops.push(work());
  }

  /** Resolves once every push under way has ended. */
  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.loops);
  }

  private clone(directory: string, name: string): Promise<Agent> {
    return Agent.clone(this.cluster.trunkline.gitUrl(directory), this.home, name, '--config', 'gc.auto=0');
  }

  /** Makes a directory and those below it, however many tries the cluster needs as it warms up. */
  private async found(top: string, places = within(top)): Promise<void> {
    const agent = await this.clone(top, `founder-of-${top.slice(1)}`);
    const push = await commitPush(agent, top, agent.name, places);
    await until(`${top} is founded`, async () => (await agent.push()).ok);
    this.pushes.push({ ...push, outcome: 'acknowledged', ref: DIRECT, startedAt: 0, endedAt: performance.now() });
  }

  private async work(agent: Agent, directory: string, ref: string, random: Random): Promise<void> {
    const url = (): string => random.pick(this.cluster.gitUrls(directory));
    const rides = FOOTPRINT.some((checked) => checked === directory);
    for (let n = 1, backOff = 1; !this.stopping; n++) {
      await sleep(random.between(0, backOff * LONGEST_PAUSE_MS + (rides ? 0 : this.restMs)));
      if (!(await agent.tryGit('fetch', '--quiet', url(), 'main')).ok) continue;
      // This drops a push that did not land, so no later push can bring its files.
      await agent.git('reset', '--quiet', '--hard', 'FETCH_HEAD');
      this.sightings.push({ directory, tip: await agent.git('rev-parse', 'HEAD') });
      const places = Array.from({ length: random.pick([1, 1, 2, 3]) }, () =>
        random.pick([directory, ...within(directory)]),
      );
      const name = `${rides && random.between(1, BAD_ONE_IN) === 1 ? BAD : ''}${agent.name}-${n}`;
      const push = await commitPush(agent, directory, name, places);

      const startedAt = performance.now();
      let answer = readAnswer(await agent.tryGit('push', url(), `HEAD:${ref}`), true);
      for (let repeats = random.between(0, MOST_REPEATS); answer.outcome === 'unknown' && repeats > 0; repeats--) {
        await sleep(random.between(0, LONGEST_PAUSE_MS));
        answer = readAnswer(await agent.tryGit('push', url(), `HEAD:${ref}`), false);
      }
      // Here git's success means only that the proposal has boarded the train.
      if (rides && answer.proposal) answer = await this.trains.verdictOn(answer.proposal);
      this.pushes.push({ ...push, ...answer, ref, startedAt, endedAt: performance.now() });
      backOff = answer.code === 'DEADLINE_EXCEEDED' ? Math.min(2 * backOff, MOST_BACK_OFF) : 1;
    }
  }
}

function within(directory: string): string[] {
  return DIRECTORIES.filter((other) => `${other}/`.startsWith(posix.join(directory, '/')));
}

/** Makes one commit for each place, with one new file there. Subdirectories keep its listing short in a long run. */
export async function commitPush(
  agent: Agent,
  directory: string,
  name: string,
  places: string[],
): Promise<Pick<Push, 'name' | 'files'>> {
  const files: Push['files'] = {};
  for (const [n, place] of places.entries()) {
    const content = `${name}, part ${n}\n`;
    const path = posix.join(place, hash('sha1', content).charAt(0), `${name}.${n}`);
    await agent.commit({ [posix.relative(directory, path)]: content }, content);
    files[path] = content;
  }
  return { name, files };
}

export function readAnswer(
  { ok, stderr }: Ran,
  isFirstTry: boolean,
): { outcome: Outcome; code?: string; proposal?: string } {
  if (ok) return { outcome: 'acknowledged', proposal: /remote: proposal (\d+)/.exec(stderr)?.[1] };
  const code = /\[remote rejected\].*\(([A-Z_]+)\)/.exec(stderr)?.[1];
  if (code) return { outcome: code === 'OUTCOME_UNKNOWN' ? 'unknown' : 'refused', code };
  // Git itself declines a stale push, which says nothing about an earlier try.
  if (isFirstTry && stderr.includes('[rejected]')) return { outcome: 'refused', code: 'declined by git' };
  return { outcome: 'unknown', code: 'cut off' };
}
