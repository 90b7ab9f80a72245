import type { Oid } from '../oid';
import { refusal, type Refusal } from '../refusal';
import { pairCommits, type Relative, type Sketch } from './identity';
import { PUSH_AGAIN } from './rules';

/** How many proposals one push may carry. Each of them is traced through all those below it. */
export const MOST_STACKED = 100;

export interface Push {
  /** The commits that main lacks, parents first, less any that lie under another owner's proposal. */
  commits: Sketch[];
  head: Oid;
  stack?: boolean;
  /** `-o new`. */
  isNew?: boolean;
  /** The server made the head, so it rewrites nothing. */
  composed?: boolean;
  /** The proposal that `-o proposal=` names. It is among the relatives. */
  named?: number;
}

/** The commits of a push that make one proposal. */
export interface Slot {
  commits: Oid[];
  /** The proposal that they update. With none, they open one. */
  target?: Relative;
  /** How it was found, if that is news to the pusher. */
  how?: 'rewrites' | 'joins';
}

export interface Plan {
  /** Parents first. There are several only in a stack. */
  slots: Slot[];
  stacked: boolean;
  /** See `Pairing`. */
  counterparts: Map<Oid, Oid>;
}

/** Decides which proposals a push with no topic updates, and which it opens. */
export function planSlots(push: Push, relatives: Relative[]): Plan | Refusal {
  const { commits, named } = push;
  const { counterparts, rivals } = pairCommits(commits, relatives, push.isNew || push.composed);
  if (rivals && named === undefined) return severalMatch(rivals);
  if (rivals && rivals[1].id === named) {
    return planSlots(
      push,
      relatives.filter((one) => one !== rivals[0]),
    );
  }
  const touched = relatives.filter((one) => one.commits.some(({ id }) => counterparts.has(id)));
  // Any -o on git's command line replaces the clone's push.pushOption, so a stack has to stay one without it.
  const isStack =
    push.stack || (named === undefined ? touched : relatives.filter(({ id }) => id === named)).some(isStacked);
  const stacked = isStack && commits.length > 0 && !commits.some(({ isMerge }) => isMerge);
  const slots = stacked ? stackSlots(push, relatives, counterparts) : soleSlot(push, relatives, counterparts);
  return Array.isArray(slots) ? { slots, stacked, counterparts } : slots;
}

const isStacked = ({ stacked }: Relative): boolean => stacked;

function isRewrittenBy(counterparts: Map<Oid, Oid>, { commits }: Relative): boolean {
  return commits.some(({ id }) => (counterparts.get(id) ?? id) !== id);
}

function soleSlot(push: Push, relatives: Relative[], counterparts: Map<Oid, Oid>): Slot[] | Refusal {
  const commits = push.commits.map(({ id }) => id);
  if (push.isNew) return [{ commits }];
  if (push.named !== undefined) return [{ commits, target: relatives.find(({ id }) => id === push.named) }];

  const rewritten = relatives.filter((one) => isRewrittenBy(counterparts, one));
  const continued = [...commits, push.head].flatMap((id) => relatives.find(({ head }) => head === id) ?? []).at(-1);
  if (rewritten.length === 0 && (continued ?? push.composed)) return [{ commits, target: continued }];
  // Left are the proposals that it would cut short, as after `git reset HEAD^`.
  const found = rewritten[0]
    ? rewritten
    : relatives.filter((one) => one.commits.some(({ id }) => counterparts.has(id)));
  return found.length > 1 ? severalMatch(found) : [{ commits, target: found[0], how: found[0] && 'rewrites' }];
}

function stackSlots(push: Push, relatives: Relative[], counterparts: Map<Oid, Oid>): Slot[] | Refusal {
  // A proposal that is not stacked lists the commits of those below it too, so the shortest list has the last word.
  const homes = new Map<Oid | undefined, Relative>();
  for (const relative of relatives.toSorted((a, b) => b.commits.length - a.commits.length || b.id - a.id)) {
    for (const { id } of relative.commits) homes.set(counterparts.get(id), relative);
  }
  if (push.isNew) homes.delete(push.head);
  const named = relatives.find(({ id }) => id === push.named);
  if (named && !push.commits.some(({ id }) => homes.get(id) === named)) {
    homes.set(push.commits.findLast(({ id }) => !homes.has(id))?.id ?? push.head, named);
  }

  const lasts = new Map(push.commits.map(({ id }, index) => [homes.get(id), index]));
  const slots: Slot[] = [];
  for (const [index, { id }] of push.commits.entries()) {
    const [home, open] = [homes.get(id), slots.at(-1)];
    if (open?.target && index <= (lasts.get(open.target) as number)) {
      if (home && home !== open.target) return severalMatch([open.target, home]);
      open.commits.push(id);
    } else if (open?.target?.needsMending && !home && !push.isNew) {
      open.commits.push(id);
      open.how = 'joins';
    } else {
      slots.push({
        commits: [id],
        target: home,
        how: home && isRewrittenBy(counterparts, home) ? 'rewrites' : undefined,
      });
    }
  }
  return slots.length > MOST_STACKED ? STACK_TOO_HIGH : slots;
}

const STACK_TOO_HIGH = refusal(
  'TOO_MANY_COMMITS',
  `A stack has at most ${MOST_STACKED} proposals.`,
  'wait for the lowest to land, and push again',
  `or offer it as one proposal:  ${PUSH_AGAIN}/TOPIC`,
);

const OPEN_ANOTHER = `or open another:  ${PUSH_AGAIN} -o new`;

function severalMatch(relatives: Relative[]): Refusal {
  const ids = relatives.map(({ id }) => id).sort((a, b) => a - b);
  return refusal(
    'AMBIGUOUS_REWRITE',
    `This push could be a rewrite of proposal ${ids.slice(0, 10).join(' or ')}.`,
    `say which:        ${PUSH_AGAIN} -o proposal=${ids.at(-1)}`,
    OPEN_ANOTHER,
  );
}

export function wouldDrop(id: number, { id: commit, subject }: Sketch): Refusal {
  return refusal(
    'COMMIT_DROPPED',
    `This push rewrites proposal ${id}, and has nothing for its commit ${commit} (${subject.slice(0, 80)}).`,
    `if that is meant: ${PUSH_AGAIN} -o proposal=${id}`,
    OPEN_ANOTHER,
  );
}

export function wouldLeaveParent(id: number, parentId: number): Refusal {
  return refusal(
    'COMMIT_DROPPED',
    `This push rewrites proposal ${id}, and has nothing for proposal ${parentId} below it, which would still land.`,
    `withdraw that:    trunkline proposal close ${parentId} && ${PUSH_AGAIN}`,
    `or part the two:  ${PUSH_AGAIN} -o proposal=${id}`,
    OPEN_ANOTHER,
  );
}
