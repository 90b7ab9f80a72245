import { placeOf, type Branch } from '../../core/branches';
import { BRANCHES } from '../../core/mounts';
import type { Verdict } from '../../core/operations';
import { blockedLines } from '../../core/policy/ruling';
import { headRef, type Offered, type PublicationRequest, type Published } from '../../core/proposals/rules';
import { mendBelow, refusedBelow } from '../../core/proposals/waits';
import { parsePushOptions, type RefCommand } from '../../core/push';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { veilMissing } from '../../core/veil';
import { readAttempt } from '../../db/operations';
import { readProposal } from '../../db/proposals/proposals';
import type { Place } from '../../db/queue';
import type { Recorded } from '../../monorepo/operations/record';
import { outcomeUnknown } from '../../monorepo/operations/requests';
import { openThreadLines } from '../../monorepo/proposals/comments';
import { awaitIntegration } from '../../monorepo/proposals/request';
import { recordPublication } from '../../monorepo/proposals/submit';
import { judgeTip } from '../../monorepo/push/check';
import { awaitOperation } from '../../monorepo/queue/await';
import { withRunnerAdvice } from '../../monorepo/trains/report';
import { pageUrl } from '../pages';
import { follow, storePack, type IncomingPush } from './incoming';

const LANDING_OPTIONS = ['draft', 'wait', 'fence'] as const;

/** `git push origin HEAD:refs/for/main`, and under `pushPolicy: review` a push to main, which is only published. With `branch`, the same for that. */
export async function pushProposal(
  push: IncomingPush,
  command: RefCommand,
  topic?: string,
  branch?: Branch,
): Promise<Refusal | undefined> {
  const { repo, path, requester, report } = push;
  const forReview = command.ref.startsWith(BRANCHES);
  report.branch = branch?.name;
  const options = parsePushOptions(push.options, [...(forReview ? [] : LANDING_OPTIONS), 'stack', 'new', 'proposal']);
  if (isRefusal(options)) return options;
  const { proposal, fence, wait, stack } = options;
  const draft = forReview || options.draft;
  if (draft && wait)
    return refusal('INVALID_OPTION', 'A draft does not land, so it cannot wait.', 'Give draft or wait.');
  if (options.new && (proposal ?? topic) !== undefined)
    return refusal('INVALID_OPTION', '-o new opens a proposal, so it cannot name one.', 'Leave out new, or the name.');

  const request: PublicationRequest = { head: command.newId, topic, proposal, draft, fence, stack, new: options.new };
  if (branch) request.branch = { id: branch.id, name: branch.name };
  const recorded = await storePack(
    push,
    'strict',
    async (db) =>
      (await judgeTip(repo.store, request.head)) ?? recordPublication(repo, db, requester.name, path, request),
  );
  return followPublication(push, recorded, { wait, forReview });
}

/** Follows a publication and the integrations that it asks for, and answers the push. */
export async function followPublication(
  push: IncomingPush,
  recorded: Recorded | Refusal,
  { wait, forReview }: { wait?: true; forReview?: boolean },
): Promise<Refusal | undefined> {
  const { repo, report } = push;
  if (isRefusal(recorded)) return recorded;
  const verdict = (await follow(push, recorded.operation))?.verdict;
  if (verdict?.state !== 'done') return verdict?.refusal;

  const { notes = [], result } = verdict as Published;
  report.say(
    `proposal ${result.proposalId}`,
    `  ${pageUrl(push.ctx, repo.settings, `proposals/${result.proposalId}`)}`,
    ...notes,
  );
  const offered = [...(result.below ?? []), result];
  report.say(
    ...(await openThreadLines(
      repo,
      offered.map(({ proposalId }) => proposalId),
    )),
  );
  const refused = await followStack(push, offered, notes, wait);
  if (refused) return void report.fail(...refused);
  // On a plain `ok` this client would believe that main had moved, and its next rebase would drop the commit.
  if (forReview && !push.capabilities.includes('report-status-v2')) report.fail(onlyPublished(result.proposalId));
  else report.accept(headRef(result.proposalId));
  return undefined;
}

function onlyPublished(id: number): Refusal {
  const next = `To land it: trunkline integrate ${id}`;
  return refusal('PUBLISHED_FOR_REVIEW', `Published as proposal ${id}; main has not moved.`, next);
}

const isBelowOthers = ({ head }: Offered): boolean => head !== undefined;

/** Why a push fails, and what is sure of its change. */
type Failure = [Refusal, assurance?: string];

/** Tells how each proposal of the push fares, parents first. The push fails with the lowest one that is refused. */
async function followStack(
  push: IncomingPush,
  stack: Offered[],
  notes: string[],
  wait?: true,
): Promise<Failure | undefined> {
  const { repo, report, signal, path } = push;
  const said = new Set(notes);
  const tellVerdict = async (
    offered: Offered,
    operationId: string,
    verdict?: Verdict | null,
  ): Promise<Failure | undefined> => {
    const id = offered.proposalId;
    if (!verdict) return [outcomeUnknown(operationId)];
    if (verdict.state !== 'done') {
      const refused = isBelowOthers(offered)
        ? refusedBelow(verdict.refusal, await readProposal(repo.db, id))
        : verdict.refusal;
      return [refused, stack.length > 1 ? ` Proposal ${id} did not land.` : ' It did not land.'];
    }
    const news = (verdict.notes ?? []).filter((note) => !said.has(note));
    for (const note of news) said.add(note);
    report.say(`Proposal ${id} landed on ${placeOf(path, report.branch)} as ${verdict.landedCommit}.`, ...news);
    return undefined;
  };

  const onWaiting = (place: Place | undefined): void => report.waiting(place);
  const waiting: Offered[] = [];
  for (const offered of stack) {
    const { proposalId: id, integration } = offered;
    if (!integration) {
      report.say(`Proposal ${id} is published, and main has not moved. To land it: trunkline integrate ${id}`);
      waiting.push(offered);
      continue;
    }
    report.say(`operation ${integration.operationId}`);
    // While one below it waits, a block cannot have been lifted, so it needs no second look.
    const found =
      waiting.length > 0
        ? await awaitOperation(repo, await readAttempt(repo.db, integration), { signal, onWaiting, isStarted: true })
        : await awaitIntegration(repo, integration, { signal, onWaiting, isStarted: true });
    if (found && !found.verdict) {
      const [blocked] = await withRunnerAdvice(repo, [await readProposal(repo.db, id)]);
      const missing = (blocked?.missing ?? []).map((item) => veilMissing(push.requester, id, item));
      const mend = blocked && isBelowOthers(offered) ? mendBelow(blocked) : undefined;
      report.say(...blockedLines(id, missing, mend));
      waiting.push(offered);
      continue;
    }
    const failure = await tellVerdict(offered, integration.operationId, found?.verdict);
    if (failure) return failure;
  }

  for (const offered of wait ? waiting : []) {
    const { proposalId: id, integration } = offered;
    if (!integration) return [onlyPublished(id)];
    const patiently = { signal, until: () => false, onWaiting: () => report.keepAlive() };
    const found = await awaitOperation(repo, await readAttempt(repo.db, integration), patiently);
    const failure = await tellVerdict(offered, integration.operationId, found?.verdict);
    if (failure) return failure;
  }
  return undefined;
}
