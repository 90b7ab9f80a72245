import { z } from 'zod';
import { count, DAY_SECONDS, seconds } from './fields';

export const storageSettings = {
  storage: z
    .strictObject({
      graceSeconds: z.number().min(0).default(DAY_SECONDS),
      looseObjects: count(256),
      leftoverSeconds: seconds(3600),
    })
    .prefault({}),
};
