import { z } from 'zod';
import { pageQuery, pageSchema, timestamp, type Contracts } from './contract';

const state = z.enum(['live', 'tombstone']);
const tip = z.object({ path: z.string(), commit: z.string(), tree: z.string() });
const view = tip.extend({
  state,
  reason: z.enum(['deleted', 'stale', 'idle']).nullable().describe('Why it is a tombstone'),
  at: timestamp.describe('When a view was last read, or a tombstone made'),
});

export const VIEWS_API = {
  'GET /views': {
    summary: 'List the views and tombstones at or below a directory',
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ path: z.string().default('/'), state: state.optional(), ...pageQuery }),
    response: pageSchema(view),
  },
  'DELETE /tombstones': {
    summary: 'Drop a tombstone, and with it the history that its directory would have continued',
    access: ['admin'],
    scope: 'filtered',
    query: z.strictObject({ path: z.string() }),
    response: tip,
  },
} satisfies Contracts;
