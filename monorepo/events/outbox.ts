import type { NumberedEvent } from '../../core/events';
import { findEventsAfter, markHandled, numberEvents, outboxHasWork, readEventMarks, readLag } from '../../db/events';
import { TOPICS } from '../../db/notifier';
import { failpoint } from '../../runtime/failpoints';
import { counter, gauge } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { wakeBlocked } from '../policy/facts';
import type { Follower, Pass } from './follower';

const BATCH = 500;

const eventCount = counter('events_total', 'Events that were numbered', ['type']);
const outboxLag = gauge('outbox_lag_seconds', 'Age of the oldest event that is still in the outbox');
const webhookLag = gauge('webhook_lag_seconds', 'Age of the oldest event that some receiver has yet to take');

/** Every event passes through here, in order and at least once: if this throws or the process dies, it comes again. */
function handleEvents(repo: Monorepo, events: NumberedEvent[]): Promise<void> {
  repo.log.debug({ count: events.length, last: events.at(-1)?.number }, 'numbered events');
  for (const { type } of events) eventCount.inc({ type });
  return wakeBlocked(repo, events);
}

/** Numbers events as it takes them from the outbox, whose own ids can commit out of order. */
export function outboxFollower(repo: Monorepo): Follower {
  return {
    workflow: 'outbox',
    topic: TOPICS.outbox,
    restMs: () => 200,
    isBehind: () => outboxHasWork(repo.db),
    pass: () => drain(repo),
  };
}

async function drain(repo: Monorepo): Promise<Pass> {
  const { db, settings } = repo;
  await failpoint('outbox.before');
  await numberEvents(db, BATCH);
  const events = await findEventsAfter(db, (await readEventMarks(db)).handled, BATCH);
  const last = events.at(-1);
  if (!last) return 'nothing';
  await failpoint('outbox.numbered');
  await handleEvents(repo, events);
  await markHandled(db, last.number, settings.events.retentionSeconds);
  await failpoint('outbox.after');
  return events.length === BATCH ? 'more' : 'finished';
}

/** Call it before metrics are read. The lag comes from the database, so it grows when no worker is running. */
export async function measureEventLag({ db, settings }: Monorepo): Promise<void> {
  const receivers = settings.webhooks.map(({ name }) => name);
  const lag = await readLag(db, receivers);
  outboxLag.set(lag.outbox);
  webhookLag.set(lag.webhooks);
}
