import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { matches, type NumberedEvent } from '../../core/events';
import { oneLine } from '../../core/text';
import { EVENTS_TOPIC, findEventsAfter, findWebhook, saveProgress, type Progress } from '../../db/events';
import { failpoint } from '../../runtime/failpoints';
import { VERSION } from '../../runtime/files';
import { counter } from '../../runtime/metrics';
import type { Receiver } from '../../runtime/settings/events';
import type { Monorepo } from '../monorepo';
import type { Follower, Pass } from './follower';

const BATCH = 200;
/** The position is saved at least this often, which bounds what a crash sends twice. */
const SAVE_EVERY_MS = 1000;
const FIRST_RETRY_MS = 1000;

const deliveries = counter('webhook_deliveries_total', 'Tries at delivering an event', ['outcome']);

/** Sends one receiver its events, each only when the one before was taken. */
export function webhookFollower(repo: Monorepo, receiver: Receiver): Follower {
  return {
    workflow: 'webhook',
    name: receiver.name,
    topic: EVENTS_TOPIC,
    restMs: 0,
    isBehind: async () => Boolean((await findWebhook(repo.db, receiver.name))?.behind),
    pass: (signal) => deliverBatch(repo, receiver, signal),
  };
}

async function deliverBatch(repo: Monorepo, receiver: Receiver, signal: AbortSignal): Promise<Pass> {
  const { db, log, settings } = repo;
  const { name } = receiver;
  const state = await findWebhook(db, name);
  const events = state?.behind ? await findEventsAfter(db, state.position, BATCH) : [];
  if (!state || !events[0]) return 'nothing';
  const start = events[0].number - 1;
  const progress: Progress = { from: state.position, to: start, missed: start - state.position };
  if (progress.missed > 0)
    log.error({ webhook: name, missed: progress.missed }, 'events expired before their delivery');

  await failpoint('webhook.before');
  const saveAt = Date.now() + SAVE_EVERY_MS;
  for (const event of events) {
    if (matches(receiver, event)) {
      const error = await post(receiver, event, settings.events.webhookTimeoutSeconds, signal);
      if (error !== undefined && signal.aborted) break;
      deliveries.inc({ outcome: error === undefined ? 'delivered' : 'failed' });
      progress.error = error;
      if (error !== undefined) break;
    }
    progress.to = event.number;
    if (Date.now() >= saveAt) break;
  }
  await failpoint('webhook.sent');
  const failures = await saveProgress(db, name, progress);
  await failpoint('webhook.after');

  if (failures === 0) return progress.to < state.position + state.behind ? 'more' : 'finished';
  log.warn({ webhook: name, event: progress.to + 1, failures, reason: progress.error }, 'a delivery failed');
  return {
    pauseMs: Math.ceil(Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), settings.events.longestRetrySeconds * 1000)),
  };
}

/** Gives what went wrong, if anything, in words that hold neither the address's path nor the receiver's own text. */
function post(
  { url, secret }: Receiver,
  event: NumberedEvent,
  timeoutSeconds: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  const body = JSON.stringify(event);
  const now = new Date();
  const headers = {
    'Content-Type': 'application/json',
    'User-Agent': `Trunkline/${VERSION}`,
    'webhook-id': event.id,
    'webhook-timestamp': Math.floor(now.getTime() / 1000),
    'webhook-signature': secret.sign(event.id, now, body),
  };
  return new Promise((resolve) => {
    let problem: string | undefined = 'the connection closed with no answer';
    let answered = false;
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { method: 'POST', headers, signal });
    const timer = setTimeout(
      () => request.destroy(new Error(`no answer in ${timeoutSeconds} s`)),
      timeoutSeconds * 1000,
    );
    request.on('response', (response) => {
      answered = true;
      problem = problemWith(response.resume().statusCode ?? 0);
    });
    request.on('error', ({ message, code }: NodeJS.ErrnoException) => {
      if (!answered) problem = oneLine(message || String(code));
    });
    request.on('close', () => {
      clearTimeout(timer);
      resolve(problem);
    });
    request.end(body);
  });
}

function problemWith(status: number): string | undefined {
  if (status >= 200 && status < 300) return undefined;
  return `answered ${status}${status >= 300 && status < 400 ? ', and redirects are not followed' : ''}`;
}
