import { denyProposer, hasRole } from '../../core/access';
import type { Shape } from '../../core/api';
import type { Branch } from '../../core/branches';
import { readOnly } from '../../core/mounts';
import { ZERO } from '../../core/oid';
import type { Attempt } from '../../core/operations';
import { covers, parseFilePath, parsePath, ROOT, type RepoPath } from '../../core/paths';
import { headChanged, proposalEnded, type PublicationRequest, type Published } from '../../core/proposals/rules';
import { invalidRequest, isRefusal, RefusedError, type Refusal } from '../../core/refusal';
import type { RefusalCode } from '../../core/refusal-codes';
import { denyRead, type Reader } from '../../core/scopes';
import { readsOperation } from '../../core/veil';
import { findProtected } from '../../db/branches';
import { findMountsAround } from '../../db/mounts';
import { findLatestAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { transaction } from '../../db/pool';
import { findProposal, lockProposals, saveOverride, type Proposal } from '../../db/proposals/proposals';
import type { Db, Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { newsOf, writeNews } from '../operations/news';
import { KEY_REUSED, recordOperation, type Recorded } from '../operations/record';
import {
  findOwnOperation,
  keyedIdentity,
  NO_SUCH_OPERATION,
  outcomeUnknown,
  pushIdentity,
  type Caller,
} from '../operations/requests';
import { awaitOperation } from '../queue/await';
import { presentPath, refuseOldPath } from '../views/redirects';
import { denyIntegrator } from './actions';
import { composeCommit, composeRevert, type Composed } from './compose';
import type { FileRequest } from './edits';
import { composeBackport, findBackportBranch } from './backport';
import { judgeOverride } from './override';
import { storeChecked } from './preview';
import { publicationStands } from './publish';
import { awaitIntegration, requestIntegration, wasDecided } from './request';

/** How far a request to land came: to a proposal that landed or waits, or to an operation that was refused or lost. */
export type Progress =
  | { proposalId: number; rootCommit?: string; notes: string[] }
  | { refusal: Refusal; operationId: string; proposalId?: number };

type LandingOptions = Shape<'POST /operations/:id/revert', 'body', 'output'>;
type IntegrateRequest = Shape<'POST /proposals/:id/integrate', 'body', 'output'>;

/** A commit that the server makes on a caller's behalf. */
interface ServerCommit {
  path: RepoPath;
  branch?: Branch;
  /** What tells this request from another with the same key. */
  asked: object;
  compose: () => Promise<Composed | Refusal>;
  /** The code of a refusal that composing the commit once more would avoid. */
  madeAgainAfter?: RefusalCode;
  /** The proposal that it updates. */
  proposal?: number;
}

/** Records a pushed head's publication. `db` holds off GC, and the pack is stored. */
export function recordPublication(
  repo: Monorepo,
  db: Db,
  requester: string,
  path: RepoPath,
  request: PublicationRequest,
): Promise<Recorded | Refusal> {
  const identity = pushIdentity(repo, requester, 'publication', path, requester, request);
  const { waitSeconds } = repo.settings.limits;
  const operation = { ...identity, path, request, pushedCommit: request.head };
  return recordOperation(db, operation, { waitSeconds, stands: (finished) => publicationStands(repo, db, finished) });
}

/** Commits files for a caller who has no clone, and proposes the commit. */
export async function proposeFiles(
  repo: Monorepo,
  caller: Caller,
  { draft, wait, fence, path: directory, ...commit }: Shape<'POST /commits', 'body', 'output'>,
): Promise<Progress | Refusal> {
  const path = parsePath(directory, repo.settings.limits);
  if (isRefusal(path)) return path;
  if (commit.replace && !commit.proposal) return invalidRequest('replace goes only with proposal.');
  const parseName = (text: string): RepoPath | Refusal => {
    const name = parseFilePath(text, repo.settings.limits);
    return name === ROOT ? invalidRequest('files: a path must name a file.') : name;
  };
  const files: FileRequest[] = [];
  for (const { content, encoding, executable, edits, ...file } of commit.files) {
    const [name, from] = [parseName(file.path), file.from === undefined ? undefined : parseName(file.from)];
    if (isRefusal(name)) return name;
    if (isRefusal(from)) return from;
    const bytes = content === undefined ? undefined : Buffer.from(content, encoding);
    files.push({ path: name, from, executable, edits, content: bytes });
  }
  const { proposal } = commit;
  const name = proposal && (await findProposal(repo.db, proposal))?.branch;
  const [branch] = name ? await findProtected(repo.db, path, [name]) : [];
  const base = commit.base ?? (commit.replace ? branch?.commit : undefined);
  const compose: ServerCommit['compose'] = () =>
    composeCommit({ ...repo, reader: caller.requester }, { ...commit, base, path, files });
  // A caller who named no base does not mind who created the directory first.
  const madeAgainAfter = commit.base ? undefined : 'UNRELATED_HISTORY';
  return propose(
    repo,
    caller,
    { path, branch, asked: commit, compose, madeAgainAfter, proposal },
    { draft, wait, fence },
  );
}

/**
 * Proposes undoing a landing. Its proposal's owner may, and whoever asked for its integration. So may any reviewer
 * who can push: publishing the revert checks that its files are within the token's paths.
 */
export async function proposeRevert(
  repo: Monorepo,
  caller: Caller,
  id: string,
  options: LandingOptions,
): Promise<Progress | Refusal> {
  const { requester } = caller;
  const named = await findLatestAttempt(repo.db, id);
  if (named && !readsOperation(requester, named)) return NO_SUCH_OPERATION;
  const result = named?.verdict?.state === 'done' ? (named.verdict as Published).result : undefined;
  const proposal = result?.proposalId ? await findProposal(repo.db, result.proposalId) : undefined;
  const mayAsk = proposal?.owner === requester.name || hasRole(requester, 'review');
  const own = named && mayAsk ? named : await findOwnOperation(repo, requester, id);
  if (isRefusal(own)) return own;
  const landing = await landingOf(repo, requester, own);
  if (isRefusal(landing)) return landing;
  const compose: ServerCommit['compose'] = () => composeRevert(repo, landing, requester.name);
  const path = await presentPath(repo, requester, landing.path);
  return propose(repo, caller, { path, asked: { reverts: landing.operationId }, compose }, options);
}

/** Proposes a landing's change to a protected branch. Publishing it checks that its files are within the token's paths. */
export async function proposeBackport(
  repo: Monorepo,
  caller: Caller,
  id: string,
  { to, path, ...options }: LandingOptions & { to: string; path?: RepoPath },
): Promise<Progress | Refusal> {
  const named = await findLatestAttempt(repo.db, id);
  const landing = named ? await landingOf(repo, caller.requester, named) : NO_SUCH_OPERATION;
  if (isRefusal(landing)) return landing;
  const denied = denyProposer(caller.requester, path ?? (await presentPath(repo, caller.requester, landing.path)));
  const branch = denied ?? (await findBackportBranch({ ...repo, reader: caller.requester }, landing, to, path));
  if (isRefusal(branch)) return branch;
  const compose: ServerCommit['compose'] = () => composeBackport(repo, landing, branch, caller.requester);
  const asked = { backports: landing.operationId, to };
  return propose(repo, caller, { path: branch.path, branch, asked, compose }, options);
}

/** A proposal prints the ids of both its operations, and either will do. A move can leave the two in different places. */
async function landingOf({ db }: Monorepo, reader: Reader, named: Operation): Promise<Operation | Refusal> {
  const { integration } = (named.verdict?.state === 'done' && (named.verdict as Published).result) || {};
  const landing = (integration && (await findLatestAttempt(db, integration.operationId))) ?? named;
  return readsOperation(reader, named) && readsOperation(reader, landing) ? landing : NO_SUCH_OPERATION;
}

async function propose(
  repo: Monorepo,
  caller: Caller,
  commit: ServerCommit,
  { wait, ...wanted }: LandingOptions,
): Promise<Progress | Refusal> {
  const denied =
    (await refuseOldPath(repo, caller.requester, commit.path)) ??
    denyRead(caller.requester, commit.path) ??
    denyProposer(caller.requester, commit.path);
  if (denied) return denied;
  const mount = (await findMountsAround(repo.db, commit.path)).find(({ path }) => covers(path, commit.path));
  if (mount) return readOnly(mount.path);

  const identity = keyedIdentity(repo, caller, 'publication', [commit.path, commit.asked, wanted]);
  const branch = commit.branch && { id: commit.branch.id, name: commit.branch.name };
  const publish = async (proposal?: number): Promise<Progress | Refusal> => {
    const publication = await recordServerCommit(repo, identity, commit, { proposal, ...wanted, branch });
    if (isRefusal(publication)) return publication;
    const { operationId } = publication;
    const verdict = (await awaitOperation(repo, publication, { signal: caller.signal }))?.verdict;
    if (verdict?.state !== 'done') return { refusal: verdict?.refusal ?? outcomeUnknown(operationId), operationId };
    const { result, notes } = verdict as Published;
    return follow(repo, caller, { ...result, notes, wait, isStarted: true });
  };
  const first = await publish(commit.proposal);
  return 'refusal' in first && first.refusal.code === commit.madeAgainAfter ? publish(first.proposalId) : first;
}

/** A repeat with the same key makes no second commit, and gets the first one's operation. */
async function recordServerCommit(
  repo: Monorepo,
  identity: ReturnType<typeof keyedIdentity>,
  { path, compose, madeAgainAfter }: ServerCommit,
  options: Omit<PublicationRequest, 'head'>,
): Promise<Operation | Refusal> {
  const earlier = await findLatestAttempt(repo.db, identity.operationId);
  if (earlier && earlier.fingerprint !== identity.fingerprint) return KEY_REUSED;
  if (earlier && (!earlier.verdict || (await wasDecided(repo.db, earlier, madeAgainAfter)))) return earlier;
  const composed = await compose();
  if (isRefusal(composed)) return composed;
  const operation = {
    ...identity,
    path,
    request: { head: composed.head, formerHead: composed.formerHead, composed: true, ...options },
    pushedCommit: composed.head,
  };
  const { waitSeconds } = repo.settings.limits;
  const recorded = await storeChecked(
    repo,
    composed.drafts,
    (db) => recordOperation(db, operation, { waitSeconds, stands: (old) => wasDecided(db, old, madeAgainAfter) }),
    { path, requester: identity.requester, commands: [{ ref: 'refs/for/main', oldId: ZERO, newId: composed.head }] },
  );
  return isRefusal(recorded) ? recorded : recorded.operation;
}

/** Asks for a proposal to land. The caller's right to ask is judged on the head in `seen`, so only that head may. */
export async function integrate(
  repo: Monorepo,
  caller: Caller,
  seen: Proposal,
  asked: IntegrateRequest,
): Promise<Progress | Refusal> {
  const { requester } = caller;
  const { override: reason } = asked;
  const denied =
    (await denyIntegrator(repo, requester, seen)) ??
    (reason === undefined ? undefined : await judgeOverride(repo, requester, seen, caller.signal));
  if (denied) return denied;
  const integration = await transaction(repo.db, async (tx) => {
    const [proposal] = (await lockProposals(tx, [seen.id])) as [Proposal];
    const { id, stage, head, integrationId } = proposal;
    const ask = async (): Promise<Attempt | undefined> => {
      // Thrown, so that the transaction forgets the key's record too.
      if (stage === 'closed') throw new RefusedError(proposalEnded(id, stage));
      if (head !== (asked.head ?? seen.head)) throw new RefusedError(headChanged(id, head));
      if (stage === 'integrated') return findLatestAttempt(tx, integrationId ?? '');
      const requested = await requestIntegration(repo, tx, proposal, requester.name, asked.fence);
      const { operationId, attempt } = requested;
      if (reason !== undefined) await saveOverride(tx, id, { by: requester.name, reason, operationId, attempt });
      const by = { operationId, requester: requester.name };
      await writeNews(tx, newsOf(proposal, 'proposal.requested', by, { override: reason }));
      return requested;
    };
    return caller.idempotencyKey ? onceForKey(repo, tx, caller, proposal, asked, ask) : ask();
  }).catch((error: unknown) => {
    if (error instanceof RefusedError) return error.refusal;
    throw error;
  });
  if (isRefusal(integration)) return integration;
  return follow(repo, caller, { proposalId: seen.id, integration, wait: asked.wait });
}

/** An integration's id comes from its proposal and head, so a key gets a record of its own, which points at that. */
async function onceForKey(
  repo: Monorepo,
  tx: Tx,
  caller: Caller,
  { id, path }: Proposal,
  { head, fence, override }: IntegrateRequest,
  ask: () => Promise<Attempt | undefined>,
): Promise<Attempt | Refusal | undefined> {
  const request = { proposalId: id, head, fence, override };
  const receipt = { ...keyedIdentity(repo, caller, 'integrationRequest', request), path, request };
  const { waitSeconds } = repo.settings.limits;
  const recorded = await recordOperation(tx, receipt, { waitSeconds, stands: (old) => wasDecided(tx, old) });
  if (isRefusal(recorded)) return recorded;
  const { operationId, attempt, verdict } = recorded.operation;
  if (verdict?.state === 'done') return verdict.result?.integration as Attempt | undefined;
  const asked = await ask();
  const integration = asked && { operationId: asked.operationId, attempt: asked.attempt };
  const result = { proposalId: id, integration };
  await saveVerdicts(tx, [{ operationId, attempt, verdict: { state: 'done', result } }]);
  return integration;
}

type Followed = Published['result'] & { wait?: boolean; isStarted?: boolean; notes?: string[] };

/** Waits until the integration, if there is one, has a verdict or is blocked. With `wait`, a block does not end it. */
async function follow(repo: Monorepo, { signal }: Caller, followed: Followed): Promise<Progress> {
  const { proposalId, integration, wait, isStarted, notes = [] } = followed;
  let found = integration && (await awaitIntegration(repo, integration, { signal, isStarted }));
  if (found && wait) found = await awaitOperation(repo, found, { signal, until: () => false });
  const { operationId = '' } = integration ?? {};
  if (integration && !found) return { refusal: outcomeUnknown(operationId), operationId, proposalId };
  const verdict = found?.verdict;
  if (verdict && verdict.state !== 'done') return { refusal: verdict.refusal, operationId, proposalId };
  return { proposalId, rootCommit: verdict?.rootCommit, notes: [...new Set([...notes, ...(verdict?.notes ?? [])])] };
}
