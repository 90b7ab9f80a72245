import { setTimeout as sleep } from 'node:timers/promises';
import { range } from '../measure/samples';
import { MARK } from '../peers/peer';
import type { Agent } from '../support';
import { line, paint, type Style } from './screen';

export interface Member {
  name: string;
  /** What it clones. */
  directory: string;
  /** What it writes, from there. */
  file: string;
  ref: 'main' | 'refs/for/main';
  colour: Style;
}

export const CREW: Member[] = [
  { name: 'web', directory: '/apps/web', file: 'pages.txt', ref: 'main', colour: 'cyan' },
  { name: 'api', directory: '/services/api', file: 'routes.txt', ref: 'main', colour: 'green' },
  { name: 'platform', directory: '/services', file: 'api/limits.txt', ref: 'refs/for/main', colour: 'yellow' },
  { name: 'guide', directory: '/docs', file: 'guide.txt', ref: 'refs/for/main', colour: 'magenta' },
  { name: 'reference', directory: '/docs', file: 'reference.txt', ref: 'refs/for/main', colour: 'blue' },
];

export const CHANGES_EACH = 6;
/** Slow enough to follow. */
const THINK_MS = 400;
const RETRY_MS = 500;
const MOST_TRIES = 200;

export function nameOf({ name, colour }: Member): string {
  return paint(colour, name.padEnd(10));
}

export function changesOf({ name }: Member): string[] {
  return range(CHANGES_EACH).map((index) => `${MARK} ${index + 1} by ${name}`);
}

/** Makes each of its changes in turn. `onPush` is called as each is first pushed. */
export async function work(member: Member, agent: Agent, onPush: () => void): Promise<void> {
  const changes = changesOf(member);
  for (const [index, change] of changes.entries()) {
    await agent.commit({ [member.file]: `${changes.slice(0, index + 1).join('\n')}\n` }, change);
    onPush();
    await land(member, agent, (news) => line(nameOf(member), `change ${index + 1}`, news));
    await sleep(THINK_MS);
  }
}

/** All the care that an agent needs: pull if the directory has moved, and otherwise just push again. */
async function land({ ref }: Member, agent: Agent, tell: (news: string) => void): Promise<void> {
  for (let tries = 1, wasCutOff = false; ; tries++) {
    const { ok, stderr, refusal, operationId } = await agent.push(ref);
    if (ok)
      return tell(`landed  ${paint('dim', operationId ? `operation ${operationId}` : 'and needed no second push')}`);
    if (tries === MOST_TRIES) throw new Error(`${agent.name} cannot land its change:\n${stderr}`);
    if (refusal === 'STALE_BASE' || stderr.includes('[rejected]')) {
      tell(paint('dim', 'its directory has moved: git pull --rebase'));
      await agent.pull();
    } else {
      if (!wasCutOff) tell(paint('red', `${refusal ?? 'no answer'}: it will push the same commit again`));
      wasCutOff = true;
      await sleep(RETRY_MS);
    }
  }
}
