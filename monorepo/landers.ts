import { landImport } from './import/import';
import { landMount } from './mounts/land';
import { leasesNearby, policiesNearby } from './policy/judge';
import { landProposal } from './proposals/land';
import { landPush } from './push/land';
import type { Landers } from './queue/round';

/** What the features give the queue, which knows none of them. */
export const LANDERS: Landers = {
  byType: { push: landPush, import: landImport, mount: landMount, merge: landProposal },
  commonFacts: [policiesNearby, leasesNearby],
};
