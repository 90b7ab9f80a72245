import { z } from 'zod';
import { count, GIB } from './fields';

export const lfsSettings = {
  lfs: z.strictObject({ objectBytes: count(16 * GIB) }).prefault({}),
};
