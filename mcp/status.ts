import { setTimeout as sleep } from 'node:timers/promises';
import { textOf, type Answer, type Item, type Trunkline } from '../client';
import { ZERO } from '../core/oid';
import { NEXT_STEPS } from './refusals';
import { clip, countFitting, lines, type Session, type Told } from './tool';

type Proposal = Answer<'GET /proposals/:id'>;
type Thread = Item<'GET /proposals/:id/comments'>;

const LOG_END = 4000;
const LONGEST_COMMENT = 2000;
const ROOM_FOR_THREADS = 10_000;
const LAST_REPLIES = 4;
const LAST_REVIEWS = 3;
/** A comment does not end the server's wait, so comments are looked for this often. */
const LOOK_SECONDS = 5;
const JUDGING = { everyMs: 100, longestMs: 5000 };

export function isDraft({ state, operationId, refusal }: Proposal): boolean {
  return state === 'open' && operationId === null && !refusal;
}

/** What the author can do about something that a proposal lacks. Anything else comes from others. */
const REMEDIES: Record<string, string> = {
  changes: 'Make the changes with propose, giving this proposal, then reply with comment.',
  provenance: 'Call propose with this proposal, model, task and files: [].',
  fence: 'Call finish_proposal with action land, and the fence that lease gave you.',
  superseded: 'Make the change again on main: call propose with this proposal and replace: true.',
};

function nextStep(proposal: Proposal, isOwn: boolean, hasThreads: boolean): string | undefined {
  const { state, refusal, missing } = proposal;
  if (state === 'integrated' || state === 'closed') return undefined;
  if (!isOwn)
    return `It is ${proposal.owner}'s to change. Read it with diff, or wait with get_proposal and waitSeconds.`;
  if (state === 'rejected')
    return (refusal && NEXT_STEPS[refusal.code]) ?? 'Mend it with propose, giving this proposal.';
  if (isDraft(proposal)) return 'To land it, call finish_proposal with action land.';
  const own = new Set(missing.flatMap(({ kind }) => REMEDIES[kind] ?? []));
  if (hasThreads) own.add('Answer the open threads with comment.');
  return [...own, 'It lands by itself once it lacks nothing: wait with get_proposal and waitSeconds.'].join(' ');
}

function readThreads(api: Trunkline, id: number, cursor?: string): Promise<Answer<'GET /proposals/:id/comments'>> {
  return api.call('GET /proposals/:id/comments', { params: { id }, query: { state: 'open', cursor } });
}

/** Waits until the proposal has landed or been turned down, or has a new head, review or comment. */
export async function awaitNews(api: Trunkline, id: number, seconds: number): Promise<void> {
  const giveUpAt = Date.now() + seconds * 1000;
  const newsOf = async ({ head, reviews }: Proposal): Promise<string> =>
    JSON.stringify([head, reviews.length, await readThreads(api, id)]);
  let proposal = await api.call('GET /proposals/:id', { params: { id } });
  const known = await newsOf(proposal);
  while (['open', 'blocked'].includes(proposal.state) && Date.now() < giveUpAt) {
    const { state, revision } = proposal;
    const waitSeconds = Math.min(LOOK_SECONDS, Math.max(giveUpAt - Date.now(), 0) / 1000);
    proposal = await api.call('GET /proposals/:id', { params: { id }, query: { state, revision, waitSeconds } });
    if ((await newsOf(proposal)) !== known) return;
  }
}

/** The server judges a blocked proposal again soon after a record or a review, and until then says what it lacked before. */
export async function awaitJudged(
  api: Trunkline,
  id: number,
  isJudged: (missing: Proposal['missing']) => boolean,
): Promise<void> {
  for (const giveUpAt = Date.now() + JUDGING.longestMs; Date.now() < giveUpAt; await sleep(JUDGING.everyMs)) {
    const proposal = await api.call('GET /proposals/:id', { params: { id } });
    const isInQueue = proposal.state === 'open' && proposal.operationId !== null && !proposal.refusal;
    if (proposal.state === 'blocked' ? isJudged(proposal.missing) : !isInQueue) return;
  }
}

async function failedCheck(
  api: Trunkline,
  { id, refusal }: Proposal,
): Promise<{ name: string; logEnd: string } | undefined> {
  if (refusal?.code !== 'CHECK_FAILED') return undefined;
  const [run] = (await api.call('GET /runs', { query: { proposal: id, state: 'failed', limit: 1 } })).items;
  // A run's subject is withheld from a token that may not read its log.
  if (!run || run.subject === ZERO) return undefined;
  let logEnd = '';
  for await (const piece of textOf(await api.open('GET /runs/:id/log', { params: { id: run.id } }))) {
    logEnd = (logEnd + piece).slice(-LOG_END);
  }
  return { name: run.check, logEnd };
}

function showThread({ id, file, line, outdated, author, body, replies }: Thread): string {
  const place = `${file ?? 'the whole proposal'}${line ? `:${line}` : ''}${outdated ? ' (that line has since changed)' : ''}`;
  return lines(
    `Thread ${id} on ${place}`,
    `  ${author}: ${clip(body, LONGEST_COMMENT)}`,
    replies.length > LAST_REPLIES && `  [${replies.length - LAST_REPLIES} earlier replies]`,
    ...replies.slice(-LAST_REPLIES).map((reply) => `  ${reply.author}: ${clip(reply.body, LONGEST_COMMENT)}`),
  );
}

/** All that an agent needs for its next move on a proposal. `cursor` pages its open threads. */
export async function tellStatus({ api, me }: Session, id: number, cursor?: string): Promise<Told> {
  const [proposal, threads] = await Promise.all([
    api.call('GET /proposals/:id', { params: { id } }),
    readThreads(api, id, cursor),
  ]);
  const { head, title, owner, path, landedCommit } = proposal;
  const state = proposal.state === 'integrated' ? 'landed' : isDraft(proposal) ? 'draft' : proposal.state;
  const [reason, code] = [clip(proposal.reason, LONGEST_COMMENT), proposal.refusal?.code];
  const next = nextStep(proposal, owner === me.name, threads.items.length > 0);
  const reviews = proposal.reviews.slice(-LAST_REVIEWS).map((review) => {
    const which = review.head === head ? '' : ' (of an earlier head)';
    return `${review.reviewer}: ${review.decision}${which}. ${clip(review.comment ?? '', LONGEST_COMMENT / 2)}`.trim();
  });
  const shown = threads.items.map(showThread);
  const openThreads = shown.slice(0, countFitting(shown, ROOM_FOR_THREADS));
  const more = openThreads.length < shown.length ? String(threads.items[openThreads.length - 1]?.id) : threads.next;
  const check = await failedCheck(api, proposal);
  const facts = { proposal: id, title, owner, path, state, code, reason, head, landedCommit, next };
  return {
    text: lines(
      `Proposal ${id} by ${owner}, in ${path}: ${title}`,
      `State: ${state}${code ? ` (${code})` : ''}. ${reason}`,
      `Head: ${head}`,
      ...reviews.map((review) => `Review by ${review}`),
      ...openThreads,
      more && `There are more open threads. Call get_proposal with cursor: "${more}"`,
      check && `The end of the log of the failed check ${check.name}:\n${check.logEnd.trimEnd()}`,
      next && `Next: ${next}`,
    ),
    facts: { ...facts, reviews, openThreads, cursor: more, failedCheck: check },
  };
}
