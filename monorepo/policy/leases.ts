import { deny, hasRole, type Requester } from '../../core/access';
import { leaseHeld, type Lease } from '../../core/policy/leases';
import { refusal, type Refusal } from '../../core/refusal';
import { reads } from '../../core/scopes';
import { findLease, findLeasesAround, insertLease, setLeaseLife } from '../../db/policy';
import type { Monorepo } from '../monorepo';
import type { News } from '../operations/news';
import { refuseOldPath } from '../views/redirects';
import { changeFact } from './facts';

function leaseNews(
  what: 'taken' | 'renewed' | 'released',
  actor: string,
  { id, scope, mode, holder, expiresAt }: Lease,
): News {
  return { type: `lease.${what}`, actor, path: scope, data: { leaseId: id, mode, holder, expiresAt } };
}

export function takeLease(
  repo: Monorepo,
  requester: Requester,
  wanted: Omit<Lease, 'id' | 'expiresAt'>,
  ttlSeconds: number,
): Promise<Lease | Refusal> {
  return changeFact(repo, async (tx) => {
    // An old clone's pushes go to the new place, where a lease of the old one would guard nothing.
    const moved = await refuseOldPath({ db: tx, store: repo.store }, requester, wanted.scope);
    if (moved) return moved;
    const overlapping = wanted.mode === 'exclusive' ? await findLeasesAround(tx, [wanted.scope]) : [];
    const rival = overlapping.find(({ mode }) => mode === 'exclusive');
    if (rival) return leaseHeld(rival, wanted.holder);
    const lease = await insertLease(tx, wanted, ttlSeconds);
    return { result: lease, news: leaseNews('taken', lease.holder, lease) };
  });
}

/** Renews a live lease, which keeps its token, or with no time left releases it. */
export function retimeLease(
  repo: Monorepo,
  requester: Requester,
  id: number,
  ttlSeconds: number,
): Promise<Lease | Refusal> {
  const ended = refusal(
    'NOT_FOUND',
    `Lease ${id} has ended, or never was.`,
    'Take a new one: trunkline lease take PATH',
  );
  return changeFact(repo, async (tx) => {
    const held = await findLease(tx, id);
    if (!held || !reads(requester, held.scope)) return ended;
    if (held.holder !== requester.name && !hasRole(requester, 'admin')) {
      return refusal('NOT_OWNER', `Lease ${id} belongs to ${held.holder}.`, 'Ask its holder or an admin.');
    }
    const refused = deny(requester, 'push', held.scope);
    const lease = refused ? undefined : await setLeaseLife(tx, id, ttlSeconds);
    if (!lease) return refused ?? ended;
    return { result: lease, news: leaseNews(ttlSeconds > 0 ? 'renewed' : 'released', requester.name, lease) };
  });
}
