import type { UseQueryResult } from '@tanstack/react-query';
import type { Answer } from '../../client';
import { links, useParam } from '../data/address';
import { api, refusalOf, useRead } from '../data/api';
import { namesOf, pathOf } from '../data/paths';

/** A path at a revision, as the API's reads take it. */
export type Place = { path: string; rev?: string; proposal?: number };

export type Tree = Answer<'GET /tree'> & { type: 'tree' };
export type Blob = { type: 'file'; id: string; size: number };

const FIRST_ENTRIES = 200;

export function usePlace(): Place {
  const [[path], [rev], [proposal]] = [useParam('path'), useParam('rev'), useParam('proposal')];
  return { path: pathOf(namesOf(path)), rev: rev || undefined, proposal: Number(proposal) || undefined };
}

/** The address of a place, or of one view of it. */
export function linkTo({ path, ...version }: Place, more: { view?: string; line?: number; q?: string } = {}): string {
  return links.code(path, { ...version, ...more });
}

/** Off main, a commit is some directory's own, and the server needs a path to tell which. */
export function linkToCommit(id: string, { path, rev, proposal }: Place): string {
  return links.commit(id, rev || proposal ? { path, proposal } : {});
}

export function downloadOf(place: Place): string {
  return linkTo(place).replace('/code', '/api/v1/blob');
}

/** The body is left unread, since it may be huge. */
export async function openBlob(place: Place): Promise<{ blob: Blob; answer: Response }> {
  const answer = (await api.open('GET /blob', { query: place })) as Response;
  const { headers } = answer;
  return { answer, blob: { type: 'file', id: headers.get('ETag') ?? '', size: Number(headers.get('Content-Length')) } };
}

async function find(place: Place): Promise<Tree | Blob> {
  try {
    return { type: 'tree', ...(await api.call('GET /tree', { query: { ...place, limit: FIRST_ENTRIES } })) };
  } catch (error) {
    if (refusalOf(error)?.code !== 'NOT_A_DIRECTORY') throw error;
    const { blob, answer } = await openBlob(place);
    await answer.body?.cancel();
    return blob;
  }
}

/** What is at a place now. Only this cheap read follows events: the costly ones are repeated when its `id` changes. */
export function useFound(place: Place): UseQueryResult<Tree | Blob> {
  return useRead(['found', place], () => find(place));
}

export const BY_ID = { fixed: true, keepLast: true };

export function sizeOf(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}
