import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { Agent, Ran } from '../support';
import type { Push } from './checker';
import type { Cluster } from './cluster';

export const REVISED = '/app/api';
const REF = 'refs/for/main';
const PARTS = ['lower', 'upper'];
/** One in so many stacks stays a draft, so that GC and `verify` have earlier revisions to keep. */
const LEFT_ONE_IN = 4;

/** What the server acknowledged of one proposal. */
interface Revised {
  id: string;
  heads: string[];
}

/** An agent that publishes a stack of two, rewrites both commits, and asks for the new ones to land. */
export class Reviser {
  readonly revised: Revised[] = [];

  constructor(private readonly cluster: Cluster) {}

  /** Gives a push for each version of each commit. The first versions must never land. */
  async revise(agent: Agent, number: number, url: () => string): Promise<Push[]> {
    const push = (...options: string[]): Promise<Ran> =>
      agent.tryGit('push', url(), `HEAD:${REF}`, ...['stack', ...options].flatMap((option) => ['-o', option]));
    const base = await agent.git('rev-parse', 'HEAD');
    const startedAt = performance.now();
    const old = await commitStack(agent, number, 'old');
    const drafted = await push('draft');
    await agent.git('reset', '--quiet', '--hard', base);
    const fresh = await commitStack(agent, number, 'new');
    const amended = await (number % LEFT_ONE_IN === 0 ? push('draft') : push());

    const ids = [...drafted.stderr.matchAll(/Proposal (\d+) is published/g)].map(([, id]) => id as string);
    if (drafted.ok && amended.ok) {
      this.revised.push(...ids.map((id, n) => ({ id, heads: [old, fresh].map((stack) => stack[n]?.head as string) })));
    }
    const landings = amended.stderr.match(/Proposal \d+ landed/g)?.length ?? 0;
    const common = { ref: REF, startedAt, endedAt: performance.now() };
    return [
      ...old.map((one): Push => ({ ...one, ...common, outcome: 'refused', code: 'superseded by its author' })),
      ...fresh.map((one, n): Push => ({
        ...one,
        ...common,
        after: fresh[n - 1]?.name,
        outcome: n < landings ? 'acknowledged' : 'unknown',
      })),
    ];
  }

  /** An acknowledged amend is the second revision of the proposal that it amended, however often a step was repeated. */
  async problems(): Promise<{ kind: string; detail: string }[]> {
    const problems = [];
    for (const { id, heads } of this.revised) {
      const { items } = await this.cluster.trunkline.api<{ items: { head: string }[] }>(
        'GET',
        `/proposals/${id}/revisions`,
      );
      const [kept, pushed] = [items.map(({ head }) => head).join(), heads.join()];
      if (kept !== pushed)
        problems.push({ kind: 'revisions', detail: `proposal ${id} has ${kept}, and was given ${pushed}` });
    }
    return problems;
  }
}

/** Each version has a file of its own, so only its `Change-Id` ties it to the other. */
async function commitStack(
  agent: Agent,
  number: number,
  version: string,
): Promise<(Pick<Push, 'name' | 'files'> & { head: string })[]> {
  const stack = [];
  for (const part of PARTS) {
    const change = `${agent.name}-${number}-${part}`;
    const name = `${change}-${version}`;
    await agent.commit({ [name]: name }, `${name}\n\nChange-Id: I${createHash('sha1').update(change).digest('hex')}`);
    stack.push({ name, files: { [posix.join(REVISED, name)]: name }, head: await agent.git('rev-parse', 'HEAD') });
  }
  return stack;
}
