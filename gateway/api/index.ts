import type { Api } from '../../core/api';
import { branchesHandlers } from './branches';
import { commentsHandlers } from './comments';
import { eventsHandlers } from './events';
import { healthHandlers } from './health';
import { leasesHandlers } from './leases';
import { mcpHandlers } from './mcp';
import { mountsHandlers } from './mounts';
import { movesHandlers } from './moves';
import { operationsHandlers } from './operations';
import { policyHandlers } from './policy';
import { proposalsHandlers } from './proposals';
import { queueHandlers } from './queue';
import { readsHandlers } from './reads';
import type { Handlers } from './router';
import { sessionsHandlers } from './sessions';
import { secretsHandlers } from './secrets';
import { storageHandlers } from './storage';
import { tagsHandlers } from './tags';
import { tokensHandlers } from './tokens';
import { trainsHandlers } from './trains';
import { viewsHandlers } from './views';
import { worktreesHandlers } from './worktrees';

/** A contract with no handler does not compile. */
export const HANDLERS: Handlers<Api> = {
  ...branchesHandlers,
  ...commentsHandlers,
  ...eventsHandlers,
  ...healthHandlers,
  ...leasesHandlers,
  ...mcpHandlers,
  ...mountsHandlers,
  ...movesHandlers,
  ...operationsHandlers,
  ...policyHandlers,
  ...proposalsHandlers,
  ...queueHandlers,
  ...readsHandlers,
  ...sessionsHandlers,
  ...secretsHandlers,
  ...storageHandlers,
  ...tagsHandlers,
  ...tokensHandlers,
  ...trainsHandlers,
  ...viewsHandlers,
  ...worktreesHandlers,
};
