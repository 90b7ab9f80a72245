import { useSearchParams } from 'wouter';

function withQuery(page: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${page}?${new URLSearchParams(given).toString().replaceAll('%2F', '/')}` : page;
}

type CodeQuery = { rev?: string; proposal?: number; view?: string; line?: number; q?: string };

/** The addresses of pages, below `/-`, for `Link` and `navigate`. */
export const links = {
  inbox: (filters: { path?: string; owner?: string; state?: string } = {}): string => withQuery('/', filters),
  proposal: (id: number): string => `/proposals/${id}`,
  code: (path: string, more: CodeQuery = {}): string => withQuery('/code', { path, ...more }),
  commit: (id: string, more: { path?: string; proposal?: number } = {}): string => withQuery(`/commits/${id}`, more),
  policy: (path: string): string => withQuery('/admin/policies', { path }),
};

/** State that is kept in the address's query. An empty value removes it. */
export function useParam(name: string): [string, (value: string) => void] {
  // The hook's own values have been decoded twice, which spoils one that has a % in it.
  const [, setParams] = useSearchParams();
  const set = (value: string): void => {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  };
  return [new URLSearchParams(location.search).get(name) ?? '', set];
}
