import { z } from 'zod';
import { PROPOSAL_LIFE_SECONDS } from '../proposals/rules';
import { idParams, pageSchema, timestamp, type Contracts } from './contract';

const mode = z.enum(['soft', 'exclusive']);
const ttlSeconds = z.number().positive().max(PROPOSAL_LIFE_SECONDS);

const lease = z.object({
  id: z.int(),
  fencingToken: z.int(),
  scope: z.string(),
  mode,
  holder: z.string(),
  reason: z.string().nullable(),
  expiresAt: timestamp,
});

export const LEASES_API = {
  'POST /leases': {
    summary: 'Claim a file or directory for a time',
    access: ['push'],
    scope: 'filtered',
    body: z.strictObject({ scope: z.string().min(1), mode, ttlSeconds, reason: z.string().max(200).optional() }),
    statuses: [201],
    response: lease,
  },
  'GET /leases': {
    summary: 'List the live leases at, above and below a path',
    access: 'read',
    scope: 'filtered',
    query: z.object({ path: z.string().default('/') }),
    response: pageSchema(lease),
  },
  'POST /leases/:id/renew': {
    summary: 'Give a live lease a new time; it keeps its fencing token',
    access: ['push'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({ ttlSeconds }),
    response: lease,
  },
  'DELETE /leases/:id': {
    summary: 'Release a lease',
    access: ['push'],
    scope: 'filtered',
    params: idParams,
    response: lease,
  },
} satisfies Contracts;
