import type { STORAGE_API } from '../../core/api/storage';
import { findUpkeep } from '../../db/storage';
import { sizeOf, takeInventory } from '../../git/storage/inventory';
import { runNow } from '../../monorepo/storage/run-now';
import { requireAdmin } from '../auth';
import { orProblem } from '../problem';
import { allowSilence } from './answers';
import type { Handlers } from './router';

export const storageHandlers: Handlers<typeof STORAGE_API> = {
  async 'GET /storage'({ repo: { store } }) {
    return { ...sizeOf(await takeInventory(store.objectsDir)), freeBytes: store.freeBytes() };
  },
  'GET /storage/progress': async ({ repo }) => ({ progress: (await findUpkeep(repo.db)) ?? null }),
  async 'POST /repack'(call) {
    const actor = requireAdmin(call.requester);
    allowSilence(call);
    return orProblem(await runNow(call.repo, actor, 'repack', { force: true }, call.signal));
  },
  async 'POST /gc'(call) {
    const actor = requireAdmin(call.requester);
    allowSilence(call);
    return orProblem(await runNow(call.repo, actor, 'gc', { ...call.body, actor }, call.signal));
  },
};
