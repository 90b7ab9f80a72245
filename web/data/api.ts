import {
  keepPreviousData,
  QueryClient,
  useMutation,
  useQuery,
  type Query,
  type UseMutationResult,
  type UseQueryResult,
} from '@tanstack/react-query';
import { RefusedError, Trunkline, type Answer, type Item, type Request, type Route } from '../../client';

export const SESSION_KEY = ['session'];

export const queries = new QueryClient({
  defaultOptions: {
    // The event stream says when to read again, and a server on this machine answers with no network.
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

/** The browser adds the session's cookie. */
export const api = new Trunkline({
  url: location.origin,
  retries: 0,
  async send(url, request) {
    const headers = { ...request.headers, 'X-Requested-With': 'fetch' };
    const answer = await fetch(url, { ...request, headers } as RequestInit);
    if (answer.status === 401) void queries.invalidateQueries({ queryKey: SESSION_KEY }, { cancelRefetch: false });
    return answer;
  },
});

/** What the server said, if this error is a refusal. */
export function refusalOf(error: unknown): RefusedError['refusal'] | undefined {
  return error instanceof RefusedError ? error.refusal : undefined;
}

export interface ReadOptions {
  enabled?: boolean;
  /** It cannot change or is costly, so events do not have it read again. */
  fixed?: boolean;
  /** Goes on showing the last answer while one for another request loads. */
  keepLast?: boolean;
}

/** Any read, kept up to date. */
export function useRead<T>(key: unknown[], read: () => Promise<T>, options: ReadOptions = {}): UseQueryResult<T> {
  const { enabled, fixed, keepLast } = options;
  return useQuery({
    queryKey: key,
    queryFn: read,
    enabled,
    meta: { fixed },
    placeholderData: keepLast ? keepPreviousData : undefined,
  });
}

type Untyped<T> = (route: Route, request: unknown) => Promise<T>;

/** A route's JSON answer, kept up to date. */
export function useApi<R extends Route>(
  route: R,
  request: Request<R>,
  options?: ReadOptions,
): UseQueryResult<Answer<R>> {
  return useRead([route, request], () => (api.call as Untyped<Answer<R>>)(route, request), options);
}

/** The items of every page of a list, kept up to date. */
export function useAll<R extends Route>(
  route: R,
  request: Request<R>,
  options?: ReadOptions,
): UseQueryResult<Item<R>[]> {
  return useRead(['all', route, request], () => (api.all as Untyped<Item<R>[]>)(route, request), options);
}

/** A fixed read is repeated only if it got no answer. */
function isLive({ meta, state }: Query): boolean {
  return !meta?.fixed || (state.status === 'error' && !refusalOf(state.error));
}

export const isReading = (): boolean => queries.isFetching({ predicate: isLive }) > 0;

/** Reads again all that is on the page. With `isUrgent`, it does not make do with a read that began earlier. */
export function refresh(isUrgent = false): Promise<void> {
  return queries.invalidateQueries({ predicate: isLive }, { cancelRefetch: isUrgent });
}

/** A write. It stays pending until the page shows its result. */
export function useAction<Input = void, Output = unknown>(
  write: (input: Input) => Promise<Output>,
): UseMutationResult<Output, Error, Input> {
  return useMutation({ mutationFn: write, onSettled: () => refresh(true) });
}
