import { useLocation } from 'wouter';
import { links } from '../data/address';
import { api } from '../data/api';
import { readStored } from '../data/stored';
import { filtersIn, LAST_FILTERS } from '../inbox/filters';

interface Onward {
  toInbox: () => void;
  /** With `unlessWaiting`, it stays and gives false if this proposal still waits for the reader. */
  toNext: (unlessWaiting?: boolean) => Promise<boolean>;
}

/** The ways on from a proposal, within the inbox's last filters. */
export function useOnward(id: number): Onward {
  const [, navigate] = useLocation();
  const toInbox = (): void => navigate(`/${readStored(LAST_FILTERS)}`);
  const toNext = async (unlessWaiting = false): Promise<boolean> => {
    const { query, matches } = filtersIn(readStored(LAST_FILTERS));
    const { pathname } = location;
    const asked = api.all('GET /proposals', { query: { ...query, state: undefined, waitingFor: 'me' } });
    // If the list cannot be read, the inbox is the place that says why.
    const waiting = (await asked.catch(() => [])).filter(matches).map((proposal) => proposal.id);
    if (unlessWaiting && waiting.includes(id)) return false;
    const next = waiting.find((other) => other > id) ?? waiting.find((other) => other !== id);
    if (location.pathname !== pathname) return true;
    if (next) navigate(links.proposal(next));
    else toInbox();
    return true;
  };
  return { toInbox, toNext };
}
