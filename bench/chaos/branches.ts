import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, run, scratch, until, type Random } from '../support';
import { commitPush, readAnswer } from './agents';
import { checkBranch, type Problem, type Push } from './checker';
import type { Cluster } from './cluster';

/** The directory that has branches, and that the cluster keeps a mirror of. */
export const BRANCHED = '/lib';
const RELEASE = 'release/1';
const POSTS = [
  { branch: 'parked', ref: 'refs/heads/parked' },
  { branch: RELEASE, ref: `refs/heads/${RELEASE}` },
  { branch: RELEASE, ref: `refs/for/${RELEASE}` },
];
const LONGEST_PAUSE_MS = 3000;
const CATCH_UP_MS = 90_000;

/** Agents that push to an ordinary branch and to a protected one. Any of their files in the root would be a stray. */
export class Branches {
  readonly pushes: (Push & { branch: string })[] = [];
  private readonly home = scratch('branches');
  private loops: Promise<void>[] = [];
  private stopping = false;
  private since = '';

  constructor(private readonly cluster: Cluster) {}

  async start(random: Random): Promise<void> {
    const { trunkline } = this.cluster;
    const clone = (name: string): Promise<Agent> =>
      Agent.clone(trunkline.gitUrl(BRANCHED), this.home, name, '--config', 'gc.auto=0');
    await trunkline.api('PUT', `/policies?path=${BRANCHED}`, { branches: { protected: [RELEASE] } });
    const cutter = await clone('cutter');
    this.since = await cutter.git('rev-parse', 'HEAD');
    const refspecs = ['HEAD:refs/heads/parked', `HEAD:refs/heads/${RELEASE}`, 'HEAD:refs/tags/v1'];
    await until('the branches are made', async () => (await cutter.tryGit('push', 'origin', ...refspecs)).ok);
    const posts = await Promise.all(POSTS.map(async (post, n) => ({ ...post, agent: await clone(`brancher${n}`) })));
    this.loops = posts.map(({ agent, branch, ref }) => this.work(agent, branch, ref, random.fork(agent.name)));
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.loops);
  }

  /** Holds each branch against what its agents were told, and the mirror against the directory. */
  async check(): Promise<Problem[]> {
    const url = this.cluster.trunkline.gitUrl(BRANCHED);
    const problems: Problem[] = [];
    for (const branch of new Set(POSTS.map((post) => post.branch))) {
      const pushes = this.pushes.filter((push) => push.branch === branch);
      problems.push(
        ...(await checkBranch({ url, directory: BRANCHED, branch, since: this.since, pushes }, scratch('branch'))),
      );
    }
    const listed = async (...args: string[]): Promise<string> =>
      (await run('git', ['ls-remote', '--refs', ...args])).split('\n').sort().join();
    const isLevel = async (): Promise<boolean> =>
      (await listed(this.cluster.mirrorUrl)) === (await listed(url, 'main', RELEASE, 'v1'));
    await until('the mirror is level', isLevel, CATCH_UP_MS).catch(() =>
      problems.push({
        kind: 'diverged',
        detail: `the mirror does not have just main, ${RELEASE} and v1 of ${BRANCHED}`,
      }),
    );
    return problems;
  }

  private async work(agent: Agent, branch: string, ref: string, random: Random): Promise<void> {
    const url = (): string => random.pick(this.cluster.gitUrls(BRANCHED));
    for (let n = 1; !this.stopping; n++) {
      await sleep(random.between(0, LONGEST_PAUSE_MS));
      if (!(await agent.tryGit('fetch', '--quiet', url(), branch)).ok) continue;
      await agent.git('reset', '--quiet', '--hard', 'FETCH_HEAD');
      const push = await commitPush(agent, BRANCHED, `${agent.name}-${n}`, [BRANCHED]);
      const startedAt = performance.now();
      const answer = readAnswer(await agent.tryGit('push', url(), `HEAD:${ref}`), true);
      this.pushes.push({ ...push, ...answer, branch, ref, startedAt, endedAt: performance.now() });
    }
  }
}
