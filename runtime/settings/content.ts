import { z } from 'zod';
import { count, GIB } from './fields';

export const contentSettings = {
  lfs: z.strictObject({ objectBytes: count(16 * GIB) }).prefault({}),
};
