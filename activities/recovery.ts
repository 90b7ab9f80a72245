import type { Monorepo } from '../monorepo/monorepo';
import { auditViews } from '../monorepo/upkeep/audit-views';
import { reap, type Reaped } from '../monorepo/upkeep/reap';
import { withHeartbeats } from './support';

export interface RecoveryActivities {
  reap: () => Promise<Reaped>;
  auditViews: () => Promise<{ repaired: number }>;
}

export function recoveryActivities(repo: Monorepo): RecoveryActivities {
  return {
    reap: () => withHeartbeats(() => reap(repo)),
    auditViews: () => withHeartbeats(async (signal) => ({ repaired: (await auditViews(repo, signal)).length })),
  };
}
