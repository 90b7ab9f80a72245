import type { Result } from '../report/result';
import type { Sizes } from '../sizes';
import type { Arena } from './arena';
import { manyBranches, mirrored } from './branches';
import { cloneDirectory, cloneTogether, coldClone } from './clone';
import { manyClones, manyPushes, slowReaders, slowUploads } from './crowds';
import { deepHistory } from './deep';
import { failover } from './failover';
import { fleet } from './fleet';
import { againstGitea } from './gitea';
import { endurance, history } from './history';
import { inbox } from './inbox';
import { lonePush } from './lone';
import { memoryAtLimits } from './memory';
import { moveDirectory, wholeImport } from './moves';
import { largePack } from './pack';
import { oneDirectory, ownDirectories } from './rate';
import { scale } from './scale';
import { readScopes } from './scopes';
import { search } from './search';
import { denyingSecrets, purging } from './secrets';
import { manyBlocked, manyViews, sharedTrees } from './stalls';
import { besideLongTrain, loneChange, train } from './trains';
import { webPages } from './web';
import { createWorktree } from './worktree';

export type Rows<Input> = Record<string, (input: Input) => Promise<Result>>;

/** These share one Trunkline and one baseline. */
export const ARENA_ROWS: Rows<Arena> = {
  lone: lonePush,
  'agents-1': (arena) => ownDirectories(arena, 1),
  'agents-4': (arena) => ownDirectories(arena, 4),
  'agents-16': (arena) => ownDirectories(arena, 16, 15),
  'agents-64': (arena) => ownDirectories(arena, 64, 45),
  'one-directory': oneDirectory,
  clone: cloneDirectory,
  gitea: againstGitea,
  // Last, since the view that it makes costs later landings a commit.
  'cold-clone': coldClone,
};

/** Each of these starts servers of its own. */
export const SEPARATE_ROWS: Rows<Sizes> = {
  'clones-together': cloneTogether,
  scale,
  search,
  scopes: readScopes,
  deep: deepHistory,
  import: wholeImport,
  move: moveDirectory,
  pack: largePack,
  memory: memoryAtLimits,
  failover,
  worktree: createWorktree,
  train: (sizes) => train(sizes, { jobs: 8, batch: 1, bad: 0, timesIdeal: 1.3, spareRuns: 3 }),
  'train-bad': (sizes) => train(sizes, { jobs: 8, batch: 1, bad: 3, timesIdeal: 2 }),
  'train-batch': (sizes) => train(sizes, { jobs: 2, batch: 8, bad: 0, timesIdeal: 1.6, spareRuns: 2 }),
  'train-lone': loneChange,
  'train-long': besideLongTrain,
  inbox,
  branches: manyBranches,
  mirror: mirrored,
  web: webPages,
  secrets: denyingSecrets,
  purge: purging,
  history,
  endurance,
  'train-fleet': fleet,
  'stall-trees': sharedTrees,
  'stall-views': manyViews,
  'stall-blocked': manyBlocked,
  'stall-readers': slowReaders,
  'stall-uploads': slowUploads,
  'stall-clones': manyClones,
  'stall-pushes': manyPushes,
};
