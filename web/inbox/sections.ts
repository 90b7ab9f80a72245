import type { UseQueryResult } from '@tanstack/react-query';
import { api, useRead } from '../data/api';
import { useMe } from '../data/session';
import type { Proposal } from '../ui/standing';
import { filtersIn } from './filters';

const JUST_LANDED = 10;
const LONGEST_LIST = 1000;

export interface Section {
  title: string;
  /** What it says when it has no proposals. */
  empty: string;
  proposals: Proposal[];
}

async function readSections(name: string, query: ReturnType<typeof filtersIn>['query']): Promise<Section[]> {
  const newest = async (more: typeof query): Promise<Proposal[]> =>
    (await api.call('GET /proposals', { query: { ...query, limit: LONGEST_LIST, ...more } })).items;
  if (query.state || !name) {
    const proposals = await newest({ state: query.state ?? 'active' });
    const title = proposals.length < LONGEST_LIST ? 'Proposals' : 'The newest proposals';
    return [{ title, empty: 'No proposal matches.', proposals }];
  }
  const [waiting, mine, landed] = await Promise.all([
    api.all('GET /proposals', { query: { ...query, waitingFor: 'me' } }),
    (query.owner ?? name) === name ? newest({ owner: name, state: 'active' }) : [],
    newest({ state: 'integrated', limit: 10 * JUST_LANDED }),
  ]);
  const listed = new Set(waiting.map(({ id }) => id));
  landed.sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  return [
    { title: 'Waiting for you', empty: 'Nothing waits for you.', proposals: waiting },
    {
      title: 'Yours',
      empty: 'You have nothing else under way.',
      proposals: mine.filter(({ id }) => !listed.has(id)),
    },
    { title: 'Just landed', empty: 'No proposal has landed yet.', proposals: landed.slice(0, JUST_LANDED) },
  ];
}

export function useSections(search: string): UseQueryResult<Section[]> {
  const { name } = useMe();
  const { query } = filtersIn(search);
  return useRead(['inbox', query], () => readSections(name, query), { keepLast: true });
}
