import type { SECRETS_API } from '../../core/api/secrets';
import { refusal } from '../../core/refusal';
import { findPurged } from '../../db/secrets';
import { purge } from '../../monorepo/purge/purge';
import { requireAdmin } from '../auth';
import { orProblem } from '../problem';
import { allowSilence } from './answers';
import type { Handlers } from './router';

export const secretsHandlers: Handlers<typeof SECRETS_API> = {
  async 'POST /purge'(call) {
    const actor = requireAdmin(call.requester);
    allowSilence(call);
    return orProblem(await purge(call.repo, actor, call.body, call.signal));
  },
  async 'GET /purged/:id'({ repo, params: { id } }) {
    const [found] = await findPurged(repo.db, [id]);
    return orProblem(found ?? refusal('NOT_FOUND', `No purge has removed ${id}.`, 'Check the id.'));
  },
};
