import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { matches, type NumberedEvent } from '../../core/events';
import { oneLine } from '../../core/text';
import { backOffMs, retryAfterMs } from '../../core/webhooks';
import { EVENTS_TOPIC, findEventsAfter, findWebhook, saveProgress, type Failure, type Progress } from '../../db/events';
import { failpoint } from '../../runtime/failpoints';
import { VERSION } from '../../runtime/files';
import { counter } from '../../runtime/metrics';
import type { Receiver } from '../../runtime/settings/events';
import type { Monorepo } from '../monorepo';
import type { Follower, Pass } from './follower';

const BATCH = 200;
/** The position is saved at least this often, which bounds what a crash sends twice. */
const SAVE_EVERY_MS = 1000;

const deliveries = counter('webhook_deliveries_total', 'Tries at delivering an event', ['outcome']);

/** Sends one receiver its events, each only when the one before was taken. */
export function webhookFollower(repo: Monorepo, receiver: Receiver): Follower {
  return {
    workflow: 'webhook',
    name: receiver.name,
    topic: EVENTS_TOPIC,
    async isBehind() {
      const state = await findWebhook(repo.db, receiver.name);
      return Boolean(state?.behind && !state.stopped);
    },
    pass: (signal) => deliverBatch(repo, receiver, signal),
  };
}

async function deliverBatch(repo: Monorepo, receiver: Receiver, signal: AbortSignal): Promise<Pass> {
  const { db, log, settings } = repo;
  const { name } = receiver;
  const state = await findWebhook(db, name);
  if (!state?.behind || state.stopped) return 'nothing';
  const longestMs = settings.events.longestRetrySeconds * 1000;
  // A long pause is slept in parts, so that an operator can end it.
  if (state.retryAfterSeconds > 0) return { pauseMs: Math.ceil(Math.min(state.retryAfterSeconds * 1000, longestMs)) };
  const events = await findEventsAfter(db, state.position, BATCH);
  if (!events[0]) return 'nothing';
  const start = events[0].number - 1;
  const progress: Progress = { from: state.position, to: start, missed: start - state.position };
  if (progress.missed > 0)
    log.error({ webhook: name, missed: progress.missed }, 'events expired before their delivery');

  await failpoint('webhook.before');
  const saveAt = Date.now() + SAVE_EVERY_MS;
  for (const event of events) {
    if (matches(receiver, event)) {
      const failure = await post(receiver, event, settings.events.webhookTimeoutSeconds, signal);
      if (failure && signal.aborted) break;
      deliveries.inc({ outcome: failure ? 'failed' : 'delivered' });
      progress.failure = failure;
      if (failure) break;
    }
    progress.to = event.number;
    if (Date.now() >= saveAt) break;
  }
  await failpoint('webhook.sent');
  const failures = await saveProgress(db, name, progress);
  await failpoint('webhook.after');

  if (failures === 0) return progress.to < state.position + state.behind ? 'more' : 'finished';
  const detail = { webhook: name, event: progress.to + 1, failures, reason: progress.failure?.reason };
  if (progress.failure?.isGone) {
    log.error(detail, 'a receiver is gone, and gets nothing until it is resumed');
    return 'finished';
  }
  log.warn(detail, 'a delivery failed');
  return { pauseMs: backOffMs(failures, longestMs, Math.random()) };
}

/** Gives what went wrong, if anything, in words that hold neither the address's path nor the receiver's own text. */
function post(
  { url, secret, previousSecret }: Receiver,
  event: NumberedEvent,
  timeoutSeconds: number,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  const body = JSON.stringify(event);
  const now = new Date();
  const headers = {
    'Content-Type': 'application/json',
    'User-Agent': `Trunkline/${VERSION}`,
    'webhook-id': event.id,
    'webhook-timestamp': Math.floor(now.getTime() / 1000),
    'webhook-signature': [secret, previousSecret].flatMap((key) => key?.sign(event.id, now, body) ?? []).join(' '),
  };
  return new Promise((resolve) => {
    let failure: Failure | undefined = { reason: 'the connection closed with no answer' };
    let answered = false;
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { method: 'POST', headers, signal });
    const timer = setTimeout(
      () => request.destroy(new Error(`no answer in ${timeoutSeconds} s`)),
      timeoutSeconds * 1000,
    );
    request.on('response', (response) => {
      answered = true;
      failure = failureOf(response.resume());
    });
    request.on('error', ({ message, code }: NodeJS.ErrnoException) => {
      if (!answered) failure = { reason: oneLine(message || String(code)) };
    });
    request.on('close', () => {
      clearTimeout(timer);
      resolve(failure);
    });
    request.end(body);
  });
}

function failureOf({ statusCode: status = 0, headers }: IncomingMessage): Failure | undefined {
  if (status >= 200 && status < 300) return undefined;
  return {
    reason: `answered ${status}${status >= 300 && status < 400 ? ', and redirects are not followed' : ''}`,
    isGone: status === 410,
    retryAfterMs: retryAfterMs(headers['retry-after'], Date.now()),
  };
}
