// A check runs a change beside the source of its whole footprint. With a network, the change could send that source out.
import type { Requester } from '../../core/access';
import type { Oid } from '../../core/oid';
import type { Missing } from '../../core/policy/ruling';
import { readsAll } from '../../core/scopes';
import type { Check } from '../../core/trains/checks';
import { findPushers } from '../../db/proposals/reviews';
import { findReaders } from '../../db/scopes';
import type { Db } from '../../db/sql';

export interface Authorship {
  /** The owner, and a proposal's former owners and pushers. */
  names: string[];
  /** All that a run would get and main lacks, a waiting parent's too. */
  commits: Oid[];
  approvers: Requester[];
}

/**
 * `isGuarded`: an author cannot read the footprint of one of these checks. Nothing may run then, nor land where a later
 * run would meet it, until someone who can has approved.
 */
export async function guardNetwork(
  db: Db,
  networked: Check[],
  { names, commits, approvers }: Authorship,
): Promise<{ missing: Missing[]; isGuarded: boolean }> {
  if (networked.length === 0) return { missing: [], isGuarded: false };
  const except = [...new Set([...names, ...(await findPushers(db, commits)).map(({ name }) => name)])].sort();
  const authors = await findReaders(db, except);
  const guarded = networked.filter(({ footprint }) => !authors.every((author) => readsAll(author, footprint)));
  const others = approvers.filter(({ name }) => !except.includes(name));
  const missing = guarded
    .filter(({ footprint }) => !others.some((approver) => readsAll(approver, footprint)))
    .map(({ policy: { path }, rule: { name }, footprint }): Missing => {
      const message = `an approval from someone who reads ${footprint.join(', ')}, since the check ${name} of ${path} has a network`;
      return { kind: 'approval', path, message, except, reveals: footprint };
    });
  return { missing, isGuarded: guarded.length > 0 };
}
