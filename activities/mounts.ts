import type { Attempt, Verdict } from '../core/contracts/operations';
import type { Step } from '../core/contracts/queue';
import type { Monorepo } from '../monorepo/monorepo';
import { checkMount, type MountChange } from '../monorepo/mounts/check';
import type { MountRequest } from '../monorepo/mounts/refs';
import { swapRefs } from '../monorepo/mounts/swap';
import { longStep } from './support';

export interface MountActivities {
  checkMount: (attempt: Attempt) => Promise<Step<MountChange>>;
  swapRefs: (attempt: Attempt) => Promise<Verdict>;
}

export function mountActivities(repo: Monorepo): MountActivities {
  return {
    checkMount: (attempt) =>
      longStep<MountRequest, MountChange>(repo, 'check', attempt, (push, signal) => checkMount(repo, push, signal)),
    swapRefs: (attempt) => swapRefs(repo, attempt),
  };
}
