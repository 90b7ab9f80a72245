import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Oid } from '../core/oid';
import { encodeLoose, type Drafts } from './object';

/** Where a loose object lies in an object directory. */
export const looseName = (id: Oid): string => `${id.slice(0, 2)}/${id.slice(2)}`;

/** Lays drafts out as an object directory, for a git that is to see them though they are not stored. */
export function writeLoose(area: string, { objects }: Drafts): void {
  for (const [id, object] of objects) {
    const path = join(area, looseName(id));
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, encodeLoose(object));
  }
}
