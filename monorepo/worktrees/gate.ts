import { tokenRevoked, type Requester } from '../../core/access';
import type { Attempt, Done, Verdict } from '../../core/operations';
import { SERVER_EMAIL } from '../../core/provenance';
import { failed, isRefusal, refusal, type Refusal } from '../../core/refusal';
import { oneLine } from '../../core/text';
import type { ChangeRequest } from '../../core/worktrees';
import { extendDeadline, readAttempt, type Operation } from '../../db/operations';
import { findValidTokens } from '../../db/tokens';
import { enterGate, findNextAtGate, findTicket, insertTicket, type GateTicket } from '../../db/worktrees';
import { LfsStore } from '../../git/lfs-store';
import { GitError } from '../../git/process';
import { PinnedGit } from '../../git/worktrees/pinned-git';
import { lockFamily, withPins, type Pin, type Pins } from '../../git/worktrees/pins';
import { failpoint } from '../../runtime/failpoints';
import { messageOf } from '../../runtime/files';
import type { Monorepo } from '../monorepo';
import { conclude, wakeWorkflows } from '../operations/conclude';

/** The directories that a change was authorised to use. */
export interface Site {
  commonDir: Pin;
  gitDir?: Pin;
  workTree?: Pin;
}

/** A change that is being authorised. */
export interface Asking<Request> {
  repo: Monorepo;
  operation: Operation<Request>;
  requester: Requester;
  pins: Pins;
}

/** A change that is through the gate, so no other touches the repository or its worktrees. */
export interface Turn<Request, At extends Site> extends Asking<Request> {
  site: At;
  git: PinnedGit;
}

/**
 * A change to a family: a repository and all its worktrees. Each family has a gate, which lets one change through
 * at a time, in the order in which they were asked for.
 */
export interface GatedChange<Request, At extends Site> {
  /** Runs before the wait and again after it. */
  authorise(asking: Asking<Request>): Promise<At | Refusal>;
  /** May find what an earlier try left half done. */
  make(turn: Turn<Request, At>): Promise<Omit<Done, 'state'> | Refusal>;
  /** Runs, still inside the gate, if the change ends in anything but success. */
  giveUp?(repo: Monorepo, request: Request): Promise<void>;
}

/** A fault that outlasts this many tries ends the change, so that it cannot shut the gate for good. */
const MOST_TRIES = 5;

const LINUX_ONLY = refusal(
  'UNSUPPORTED_PLATFORM',
  'Managed worktrees need Linux, and this host runs something else.',
  'Run a worker on a Linux host, or use git worktree in an ordinary clone.',
);

/** Takes a ticket, and makes the change if it is its turn. Gives null if it is not. */
export async function passGate<Request extends ChangeRequest, At extends Site>(
  repo: Monorepo,
  attempt: Attempt,
  change: GatedChange<Request, At>,
  { signal, tries }: { signal: AbortSignal; tries: number },
): Promise<Verdict | null> {
  const onFault = (error: unknown): Refusal => faultAsRefusal(error, signal, tries);
  const operation = await readAttempt<Request>(repo.db, attempt);
  if (operation.verdict) return operation.verdict;
  const end = async (verdict: Verdict): Promise<Verdict | null> => (await conclude(repo, attempt, verdict)) ?? null;
  if (!(await findTicket(repo.db, attempt.operationId))) {
    const refused = await withPins((pins) => takeTicket(repo, operation, change, pins)).catch(onFault);
    if (refused) return end(failed(refused));
  }
  await failpoint('worktree.authorised');
  const ticket = await enterGate(repo.db, attempt);
  if (!ticket) {
    // The wait is bounded by the changes ahead. The deadline is for a host that has gone.
    await extendDeadline(repo.db, attempt, repo.settings.limits.waitSeconds);
    return null;
  }
  const verdict = await withPins(async (pins) => {
    const made = await takeTurn(repo, operation, change, { ticket, pins, signal }).catch(onFault);
    if ('state' in made) return made;
    if (isRefusal(made)) await change.giveUp?.(repo, operation.request);
    await failpoint('worktree.changed');
    return end(isRefusal(made) ? failed(made) : { state: 'done', ...made });
  });
  await failpoint('worktree.concluded');
  wakeWorkflows(repo, await findNextAtGate(repo.db, operation.request.host, ticket.family));
  return verdict;
}

async function authorise<Request, At extends Site>(
  repo: Monorepo,
  operation: Operation<Request>,
  change: GatedChange<Request, At>,
  pins: Pins,
): Promise<(Asking<Request> & { site: At }) | Refusal> {
  if (process.platform !== 'linux') return LINUX_ONLY;
  const [requester] = await findValidTokens(repo.db, [operation.requester]);
  if (!requester) return tokenRevoked(operation.requester);
  const asking = { repo, operation, requester, pins };
  const site = await change.authorise(asking);
  return isRefusal(site) ? site : { ...asking, site };
}

function identityOf({ commonDir, gitDir, workTree }: Site): GateTicket['identity'] {
  const pinned = Object.entries({ commonDir, gitDir, workTree });
  return Object.fromEntries(
    pinned.flatMap(([role, pin]) => (pin ? [[role, `${pin.device}:${pin.inode}:${pin.path}`]] : [])),
  );
}

async function takeTicket<Request, At extends Site>(
  repo: Monorepo,
  operation: Operation<Request>,
  change: GatedChange<Request, At>,
  pins: Pins,
): Promise<Refusal | undefined> {
  const found = await authorise(repo, operation, change, pins);
  if (isRefusal(found)) return found;
  await insertTicket(repo.db, operation, { family: found.site.commonDir.path, identity: identityOf(found.site) });
}

/** Gives a verdict only if an earlier try, for which this one waited, reached it. */
async function takeTurn<Request, At extends Site>(
  repo: Monorepo,
  operation: Operation<Request>,
  change: GatedChange<Request, At>,
  { ticket, pins, signal }: { ticket: GateTicket; pins: Pins; signal: AbortSignal },
): Promise<Omit<Done, 'state'> | Refusal | Verdict> {
  const family = pins.open(ticket.family);
  if (family) await lockFamily(family, signal);
  await failpoint('worktree.entered');
  const { verdict } = await readAttempt(repo.db, operation);
  if (verdict) return verdict;

  const found = await authorise(repo, operation, change, pins);
  if (isRefusal(found)) return found;
  const isAsBefore = (site: Site): boolean =>
    Object.entries(identityOf(site)).every(([role, identity]) => ticket.identity[role] === identity);
  if (!family || !isAsBefore({ commonDir: family }) || !isAsBefore(found.site)) {
    return refusal(
      'DIRECTORY_REPLACED',
      `A directory of ${ticket.family} was moved or replaced after this request was authorised. Nothing was changed.`,
      'Check that it is the repository you mean, and send the request again.',
    );
  }
  const env = {
    FAMILY_LOCK: family.via,
    GIT_AUTHOR_NAME: operation.requester,
    GIT_COMMITTER_NAME: operation.requester,
    GIT_AUTHOR_EMAIL: SERVER_EMAIL,
    GIT_COMMITTER_EMAIL: SERVER_EMAIL,
  };
  const options = { timeoutSeconds: repo.settings.worktrees.gitSeconds, lfsDir: new LfsStore(repo.store).directory };
  const git = PinnedGit.inFamily(family, options).with({ env });
  return change.make({ ...found, git });
}

/** What git or the file system refuses, it would refuse again. Any other fault is retried first. */
function faultAsRefusal(error: unknown, signal: AbortSignal, tries: number): Refusal {
  const advice = 'Mend that on the host, and send the request again.';
  if (signal.aborted) throw error;
  if (error instanceof GitError) return refusal('GIT_FAILED', oneLine(error.message), advice);
  const isFileError = error instanceof Error && 'syscall' in error && 'path' in error;
  if (!isFileError && tries < MOST_TRIES) throw error;
  return refusal('SYSTEM_ERROR', `The change could not go on: ${oneLine(messageOf(error))}`, advice);
}
