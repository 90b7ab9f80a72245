import { deny, type Requester } from '../access';
import type { Attempt } from '../operations';
import type { RepoPath } from '../paths';
import type { Missing } from '../policy/ruling';
import { refusal, type Refusal } from '../refusal';
import { mayNotRead, readsAll } from '../scopes';

/** An admin's request to land a proposal without what it lacks. It is good for one attempt of one integration. */
export interface Override extends Attempt {
  by: string;
  reason: string;
  /** What the proposal landed without. Absent until then. */
  waived?: string[];
}

export const OVERRIDE_DISABLED = refusal(
  'OVERRIDE_DISABLED',
  'This server allows no override.',
  'Its operator can turn on the setting allowOverride.',
);

/** Refuses unless the token is an admin of every policy that governs the change, and wherever something is missing. */
export function denyOverride(
  admin: Requester,
  { governed, missing }: { governed: { path: RepoPath }[]; missing: Missing[] },
): Refusal | undefined {
  const denied = [...governed, ...missing].map(({ path }) => deny(admin, 'admin', path)).find(Boolean);
  // An override stands in for an approval, so it takes one who reads all that its approver would have to.
  const unread = missing.some(({ kind, reveals = [] }) => kind === 'approval' && !readsAll(admin, reveals));
  // Passing these would land commits that are not the proposal's own, and that no policy has judged.
  const below = missing.find(({ kind }) => kind === 'parent' || kind === 'superseded');
  return (
    denied ??
    (unread ? mayNotRead(admin, 'all that a check with a network would run this change beside') : undefined) ??
    (below && refusal('POLICY_BLOCKED', `No override does away with ${below.message}.`, below.hint ?? ''))
  );
}
