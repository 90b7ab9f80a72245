import type { RepoPath } from '../paths';
import { refusal, type Refusal } from '../refusal';
import { oneLine, shellWord } from '../text';
import { combine, type Ruling } from './ruling';

/** A claim on a file or directory, not yet expired. */
export interface Lease {
  /** Also its fencing token. */
  id: number;
  scope: RepoPath;
  mode: 'soft' | 'exclusive';
  holder: string;
  reason: string | null;
  expiresAt: Date;
}

/**
 * Judges a change that touches these leases. `shown` is the live lease that its fencing token names.
 * One token answers for all of its holder's older leases, so a change may span several.
 */
export function judgeLeases(touched: Lease[], pusher: string, fence: number | undefined, shown?: Lease): Ruling {
  if (fence !== undefined && (shown?.holder !== pusher || shown.mode !== 'exclusive')) {
    return combine([{ denials: [staleFence(fence)] }]);
  }
  return combine(
    touched.map((lease) => {
      const { id, scope: path, mode, holder } = lease;
      if (mode === 'soft') return { warnings: holder === pusher ? [] : [leaseWarning(lease)] };
      if (holder !== pusher) {
        return { missing: [{ kind: 'lease', path, message: `the end of ${holder}'s exclusive lease on ${path}` }] };
      }
      if (fence !== undefined) return fence < id ? { denials: [staleFence(fence)] } : {};
      return { missing: [{ kind: 'fence', path, message: `the fencing token of ${holder}'s lease on ${path}` }] };
    }),
  );
}

export function leaseWarning({ holder, scope, reason }: Lease): string {
  return `warning: ${holder} holds a lease on ${scope}${reason ? `: ${oneLine(reason)}` : ''}`;
}

function staleFence(fence: number): Refusal {
  return refusal(
    'STALE_FENCE',
    `Fencing token ${fence} is not that of your current exclusive lease.`,
    'Take the lease again, check what landed meanwhile, and show its token: trunkline lease take PATH --exclusive',
  );
}

export function leaseHeld({ id, holder, scope, expiresAt }: Lease, asker: string): Refusal {
  return refusal(
    'LEASE_HELD',
    `${holder} holds an exclusive lease on ${scope} until ${expiresAt.toISOString()}.`,
    holder === asker
      ? `It is your own. Renew or release it: trunkline lease renew ${id}`
      : `Wait for it to end: trunkline lease list ${shellWord(scope)}`,
  );
}
