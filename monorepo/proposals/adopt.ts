import { deny, hasRole, tokenRevoked, type Requester } from '../../core/access';
import { notCurrent, notOwner } from '../../core/proposals/rules';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { lockProposals, saveOwner, type Proposal, type ProposalStatus } from '../../db/proposals/proposals';
import type { Tx } from '../../db/sql';
import { findToken, findValidTokens } from '../../db/tokens';
import type { Monorepo } from '../monorepo';
import { newsOf } from '../operations/news';
import type { Caller } from '../operations/requests';
import { changeFact } from '../policy/facts';
import { NO_SUCH_TOKEN } from '../tokens/tokens';
import { denyOutsider } from './actions';
import { abortIntegration } from './request';
import { integrate } from './submit';

/** Hands a proposal to a token that may make its change. If it was on its way, the caller asks for it to land. */
export async function adoptProposal(
  repo: Monorepo,
  caller: Caller,
  seen: ProposalStatus,
  to = caller.requester.name,
): Promise<Refusal | undefined> {
  const { requester } = caller;
  const denied = to === requester.name ? undefined : deny(requester, 'admin', seen.path);
  if (denied) return denied;
  const heir = await findToken(repo.db, to);
  if (heir?.state !== 'valid') return heir ? tokenRevoked(to) : NO_SUCH_TOKEN;
  const unfit = notCurrent(seen, seen.head) ?? deny(heir, 'push') ?? (await denyOutsider(repo, heir, seen));
  if (unfit ?? seen.owner === to) return unfit;

  const former = await changeFact(repo, async (tx) => {
    const [proposal] = (await lockProposals(tx, [seen.id])) as [Proposal];
    const refused = notCurrent(proposal, seen.head) ?? (await denyTaking(tx, requester, proposal));
    if (refused) return refused;
    await saveOwner(tx, proposal.id, heir);
    const data = { owner: to, formerOwner: proposal.owner };
    return { result: proposal, news: newsOf(proposal, 'proposal.adopted', { requester: requester.name }, data) };
  });
  if (isRefusal(former)) return former;

  // An integration runs in the name of whoever first asked for it, and would end with that token.
  await abortIntegration(repo, former.integrationId, notOwner(seen.id, to), requester.name);
  const wasOnItsWay = seen.integrationId !== null && (!seen.refusal || seen.refusal.code === 'TOKEN_REVOKED');
  if (wasOnItsWay) await integrate(repo, caller, { ...former, owner: to }, {});
  return undefined;
}

/** While its owner's token is valid, only an admin of its directory can take a proposal away. */
async function denyTaking(tx: Tx, requester: Requester, { id, path, owner }: Proposal): Promise<Refusal | undefined> {
  if ((await findValidTokens(tx, [owner])).length === 0) return undefined;
  if (hasRole(requester, 'admin')) return deny(requester, 'admin', path);
  return refusal(
    'NOT_OWNER',
    `Proposal ${id} belongs to ${owner}, whose token is still valid.`,
    `An admin can hand it over: trunkline proposal adopt ${id} --to ${requester.name}`,
  );
}
