import { z } from 'zod';
import { pageQuery, pageSchema, type Contracts } from './contract';

const mount = z.object({ path: z.string(), head: z.string().describe('The default branch'), commit: z.string() });

export const MOUNTS_API = {
  'GET /mounts': {
    summary: 'List the mounted repositories',
    access: 'read',
    scope: 'filtered',
    query: z.strictObject(pageQuery),
    response: z.object({ importDir: z.string(), ...pageSchema(mount).shape }),
  },
  'DELETE /mounts': {
    summary: "Discard a mounted repository's branches and tags, and leave its files as an ordinary directory",
    access: ['admin'],
    scope: 'filtered',
    query: z.strictObject({ path: z.string() }),
    response: z.object({ path: z.string(), refs: z.array(z.object({ ref: z.string(), id: z.string() })) }),
  },
} satisfies Contracts;
