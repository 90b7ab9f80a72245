import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { Answer, Route } from '../../client';
import { api } from './api';

/** For what changes with no event, such as a wait. A costly read is not also repeated after each event. */
export function usePolled<R extends Route>(route: R, seconds: number, isCostly = false): UseQueryResult<Answer<R>> {
  return useQuery({
    queryKey: ['polled', route],
    queryFn: () => (api.call as (route: Route) => Promise<Answer<R>>)(route),
    refetchInterval: seconds * 1000,
    meta: { fixed: isCostly },
  });
}
