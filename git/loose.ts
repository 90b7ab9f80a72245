import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encodeLoose, type Drafts } from './object';

/** Lays drafts out as an object directory, for a git that is to see them though they are not stored. */
export function writeLoose(area: string, { objects }: Drafts): void {
  for (const [id, object] of objects) {
    mkdirSync(join(area, id.slice(0, 2)), { recursive: true });
    writeFileSync(join(area, id.slice(0, 2), id.slice(2)), encodeLoose(object));
  }
}
