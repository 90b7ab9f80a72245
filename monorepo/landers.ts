import { landImportedRefs } from './branches/import-land';
import { landBranches } from './branches/land';
import { landImport } from './import/import';
import { landMount } from './mounts/land';
import { landMove } from './moves/land';
import { leasesNearby, policiesNearby } from './policy/judge';
import { landProposal } from './proposals/land';
import { landPush } from './push/land';
import { rowsOf, type Landers } from './queue/round';
import { landBatch, rowsOfMembers } from './trains/batch';

/** What the features give the queue, which knows none of them. */
export const LANDERS: Landers = {
  byType: {
    push: landPush,
    import: landImport,
    importedRefs: landImportedRefs,
    mount: landMount,
    branch: landBranches,
    merge: landProposal,
    batch: landBatch,
    move: landMove,
  },
  commonFacts: [policiesNearby, leasesNearby],
  partsOf: (row) =>
    row.change.type === 'move'
      ? [row, { ...row, path: row.change.to }]
      : (rowsOf('batch', [row]).map(rowsOfMembers)[0] ?? [row]),
  goesAlone: ({ change }) => change.type === 'move',
};
