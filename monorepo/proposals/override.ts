import { deny, type Requester } from '../../core/access';
import { denyOverride, OVERRIDE_DISABLED, type Override } from '../../core/proposals/override';
import type { MergeChange } from '../../core/queue';
import type { Refusal } from '../../core/refusal';
import { saveOverride, type Proposal } from '../../db/proposals/proposals';
import { findValidTokens } from '../../db/tokens';
import type { Monorepo } from '../monorepo';
import { newsOf } from '../operations/news';
import { tell, type Landing } from '../queue/round';
import type { Mergeable } from './assess';
import { preview } from './preview';

/** Says at once why an override would not be taken. The round decides again, under the write lock. */
export async function judgeOverride(
  repo: Monorepo,
  admin: Requester,
  proposal: Proposal,
  signal: AbortSignal,
): Promise<Refusal | undefined> {
  const denied = repo.settings.allowOverride ? deny(admin, 'admin') : OVERRIDE_DISABLED;
  if (denied || proposal.stage !== 'active') return denied;
  const found = await preview(repo, proposal, signal);
  return found.state === 'mergeable' ? denyOverride(admin, found) : undefined;
}

/** Whether an override lets this row land without what it lacks. If so, the round records that. */
export async function takeOverride(
  landing: Landing<MergeChange>,
  proposal: Proposal,
  found: Mergeable,
): Promise<boolean> {
  const { repo, row, tx } = landing;
  const { id, override } = proposal;
  const isForRow = override?.operationId === row.operationId && override.attempt === row.attempt;
  if (!isForRow || !repo.settings.allowOverride) return false;
  const [admin] = await findValidTokens(tx, [override.by]);
  if (!admin || denyOverride(admin, found)) return false;

  const taken: Override = { ...override, waived: found.missing.map(({ message }) => message) };
  landing.writes.push(() => saveOverride(tx, id, taken));
  const by = { requester: admin.name, operationId: row.operationId };
  tell(landing, newsOf(proposal, 'proposal.overridden', by, { reason: override.reason, waived: found.missing }));
  return true;
}
