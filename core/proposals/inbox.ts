import { hasRole, inScope, type Requester } from '../access';
import { covers, type RepoPath } from '../paths';
import { entriesFor } from '../policy/people';
import type { Missing } from '../policy/ruling';
import { fromBytes, type ByteString } from '../text';
import type { ProposalState } from './rules';

interface Standing {
  state: ProposalState;
  missing: { kind: Missing['kind']; reviewer?: string; hold?: boolean }[];
  /** Who has asked for changes to this very head. */
  objectors: string[];
}

/** What it takes to tell whose turn an unfinished proposal is. */
export interface Pending extends Standing {
  id: number;
  path: RepoPath;
  owner: string;
  missing: Missing[];
  /** Its first changed files. They are not needed for a reviewer of `/`. */
  files: ByteString[];
  /** Nobody has asked for it to land, and its author does not keep it a draft. */
  isUnasked: boolean;
  /** Who has reviewed this head since `missing` was recorded. */
  justReviewed: string[];
}

/** Whether the proposal cannot land until its author does something. A hold is its reviewer's turn after a new head. */
export function isAuthorsTurn({ state, missing, objectors }: Standing): boolean {
  if (state !== 'blocked') return state === 'rejected';
  return missing.some(({ kind, hold, reviewer = '' }) =>
    kind === 'changes' ? !hold || objectors.includes(reviewer) : ['provenance', 'fence', 'superseded'].includes(kind),
  );
}

/** Whether this token's word would move the proposal on. `draftsWait` is for a server where every push is a draft. */
export function waitsFor(me: Requester, proposal: Pending, draftsWait: boolean): boolean {
  const { owner, state, missing, objectors, justReviewed } = proposal;
  if (owner === me.name) return isAuthorsTurn(proposal);
  if (!hasRole(me, 'review') || objectors.includes(me.name)) return false;
  const isNew = !justReviewed.includes(me.name);
  if (state !== 'blocked') return draftsWait && proposal.isUnasked && coversChange(me, proposal, proposal.path);

  const own = missing.find(({ reviewer }) => reviewer === me.name);
  if (own) return isNew && Boolean(own.hold);
  const entries = entriesFor(me);
  return missing.some(({ kind, path, from, except }) => {
    if (from && !entries.some((entry) => from.includes(entry))) return false;
    if (kind === 'integrator') return coversChange(me, proposal, proposal.path);
    return kind === 'approval' && isNew && !except?.includes(me.name) && coversChange(me, proposal, path);
  });
}

/** Whether the token's paths hold every changed file below this directory. */
function coversChange(me: Requester, { files }: Pending, directory: RepoPath): boolean {
  if (inScope(me, directory)) return true;
  const below = files.map((file) => fromBytes(file) as RepoPath).filter((file) => covers(directory, file));
  return below.length > 0 && below.every((file) => inScope(me, file));
}
