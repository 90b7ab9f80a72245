import type { Attempt } from '../../core/operations';
import { blockedLines } from '../../core/policy/ruling';
import { headRef, type Published } from '../../core/proposals/rules';
import { MAIN, parsePushOptions, type RefCommand } from '../../core/push';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { readProposal } from '../../db/proposals/proposals';
import type { Place } from '../../db/queue';
import { outcomeUnknown } from '../../monorepo/operations/requests';
import type { PublicationRequest } from '../../monorepo/proposals/publish';
import { awaitIntegration } from '../../monorepo/proposals/request';
import { recordPublication } from '../../monorepo/proposals/submit';
import { judgeTip } from '../../monorepo/push/check';
import { awaitOperation } from '../../monorepo/queue/await';
import { follow, storePack, type IncomingPush } from './incoming';

/** `git push origin HEAD:refs/for/main`, and under `pushPolicy: review` a push to main, which is only published. */
export async function pushProposal(
  push: IncomingPush,
  command: RefCommand,
  topic?: string,
): Promise<Refusal | undefined> {
  const { repo, path, requester, report } = push;
  const forReview = command.ref === MAIN;
  const options = parsePushOptions(push.options, forReview ? ['proposal'] : ['draft', 'wait', 'proposal', 'fence']);
  if (isRefusal(options)) return options;
  const { proposal, fence, wait } = options;
  const draft = forReview || options.draft;
  if (draft && wait)
    return refusal('INVALID_OPTION', 'A draft does not land, so it cannot wait.', 'Give draft or wait.');

  const request: PublicationRequest = { head: command.newId, topic, proposal, draft, fence };
  const recorded = await storePack(
    push,
    'strict',
    async (db) =>
      (await judgeTip(repo.store, request.head)) ?? recordPublication(repo, db, requester.name, path, request),
  );
  if (isRefusal(recorded)) return recorded;
  const verdict = (await follow(push, recorded.operation))?.verdict;
  if (verdict?.state !== 'done') return verdict?.refusal;

  const { notes = [], result } = verdict as Published;
  report.say(`proposal ${result.proposalId}`, ...notes);
  if (result.integration) await answerIntegration(push, result.proposalId, result.integration, notes, wait);
  else answerDraft(push, result.proposalId, forReview);
  return undefined;
}

function answerDraft({ report, capabilities }: IncomingPush, id: number, forReview: boolean): void {
  const next = `To land it: trunkline integrate ${id}`;
  // On a plain `ok` this client would believe that main had moved, and its next rebase would drop the commit.
  if (forReview && !capabilities.includes('report-status-v2')) {
    return report.fail(refusal('PUBLISHED_FOR_REVIEW', `Published as proposal ${id}; main has not moved.`, next));
  }
  report.say(`Proposal ${id} is published, and main has not moved. ${next}`);
  report.accept(headRef(id));
}

async function answerIntegration(
  push: IncomingPush,
  id: number,
  attempt: Attempt,
  said: string[],
  wait?: true,
): Promise<void> {
  const { repo, report, signal, path } = push;
  report.say(`operation ${attempt.operationId}`);
  const onWaiting = (place: Place | undefined): void => report.waiting(place);
  let found = await awaitIntegration(repo, attempt, { signal, onWaiting, isStarted: true });
  if (found && !found.verdict) {
    report.say(...blockedLines(id, (await readProposal(repo.db, id)).missing));
    if (!wait) return report.accept(headRef(id));
    found = await awaitOperation(repo, found, { signal, until: () => false, onWaiting: () => report.keepAlive() });
  }
  const verdict = found?.verdict;
  if (!verdict) return report.fail(outcomeUnknown(attempt.operationId));
  if (verdict.state !== 'done') return report.fail(verdict.refusal, ' It did not land.');
  const notes = (verdict.notes ?? []).filter((note) => !said.includes(note));
  report.say(`Proposal ${id} landed on ${path} as ${verdict.landedCommit}.`, ...notes);
  report.accept(headRef(id));
}
