import { ROUTES } from '../../core/api';
import type { HEALTH_API } from '../../core/api/health';
import { describeBlocked } from '../../monorepo/health/blocked';
import { diagnoseMirrors } from '../../monorepo/events/mirrors';
import { diagnose } from '../../monorepo/health/diagnose';
import { checkTurns } from '../../monorepo/health/turns';
import { verify } from '../../monorepo/health/verify';
import { impatiently } from '../../monorepo/health/vitals';
import { diagnoseRunners } from '../../monorepo/trains/report';
import { reap } from '../../monorepo/upkeep/reap';
import { VERSION } from '../../runtime/files';
import { requireAdmin } from '../auth';
import { openApiDocument } from './openapi';
import type { Handlers } from './router';

export const healthHandlers: Handlers<typeof HEALTH_API> = {
  'GET /openapi.json': () => openApiDocument(ROUTES),
  'GET /signing-key': ({ repo }) => repo.signer.publicKey,
  'GET /diagnosis': async ({ repo, turns: { inFlight, largeBodies } }) => ({
    version: VERSION,
    checks: [
      ...(await diagnose(repo)),
      ...(await impatiently(diagnoseRunners(repo)).catch(() => [])),
      ...(await impatiently(diagnoseMirrors(repo)).catch(() => [])),
      checkTurns([inFlight, largeBodies, repo.workflows.pace, ...Object.values(repo.store.lanes)]),
      ...(await impatiently(describeBlocked(repo)).catch(() => [])),
    ],
  }),
  'POST /verify'({ repo, requester, signal }) {
    requireAdmin(requester);
    return verify(repo, signal);
  },
  'POST /recover'({ repo, requester }) {
    requireAdmin(requester);
    return reap(repo);
  },
};
