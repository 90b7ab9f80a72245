import { z } from 'zod';
import type { Contracts } from './contract';

export const STORAGE_API = {
  'GET /storage': {
    summary: 'Count the files and bytes of the object store',
    access: ['admin'],
    scope: 'root',
    response: z.object({ looseObjects: z.int(), packs: z.int(), bytes: z.int(), freeBytes: z.int() }),
  },
  'GET /storage/progress': {
    summary: 'Say what the running repack, GC or backup is doing',
    access: ['admin'],
    scope: 'root',
    response: z.object({ progress: z.string().nullable() }),
  },
  'POST /repack': {
    summary: 'Pack loose objects, merge small packs and extend the commit-graph, now',
    access: ['admin'],
    scope: 'root',
    response: z.object({ packedObjects: z.int(), mergedPacks: z.int(), clearedLeftovers: z.int() }),
  },
  'POST /gc': {
    summary: 'Delete the objects that nothing needs and that are older than the grace',
    access: ['admin'],
    scope: 'root',
    body: z.strictObject({ graceSeconds: z.number().min(0).optional(), dryRun: z.boolean().optional() }),
    response: z.object({
      dryRun: z.boolean(),
      graceSeconds: z.number(),
      reachableObjects: z.int(),
      sparedObjects: z.int(),
      removedObjects: z.int(),
      removedBytes: z.int(),
    }),
  },
} satisfies Contracts;
