import type { Change } from '../core/queue';
import { landImport } from './import/import';
import { landMount } from './mounts/land';
import { leasesNearby, policiesNearby } from './policy/judge';
import { landProposal } from './proposals/land';
import { landPush } from './push/land';
import type { Fact, Lander } from './queue/round';

/** Who decides each type of row. */
export const LANDERS: Record<Change['type'], Lander<never>> = {
  push: landPush,
  import: landImport,
  mount: landMount,
  merge: landProposal,
};

/** Facts that nearly every row needs. They are read with the round's views, so they cost no further round trip. */
export const COMMON_FACTS: Fact<unknown>[] = [policiesNearby, leasesNearby];
