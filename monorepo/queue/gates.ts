import type { Oid } from '../../core/oid';
import type { Refusal } from '../../core/refusal';
import { guardMounts } from '../mounts';
import type { Landing } from './round';

export interface Candidate {
  rootTree: Oid;
  head: Oid;
  fence?: number;
}

export async function passGates(
  landing: Landing,
  candidate: Candidate,
): Promise<{ refusal?: Refusal; warnings: string[] }> {
  return { refusal: await guardMounts(landing, candidate.rootTree), warnings: [] };
}
