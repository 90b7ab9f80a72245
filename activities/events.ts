import { setMaxListeners } from 'node:events';
import type { Shift } from '../core/events';
import { registerWebhooks } from '../db/events';
import { indexFollower } from '../monorepo/events/file-index';
import { keepUp, workShift, type Follower } from '../monorepo/events/follower';
import { mirrorFollower } from '../monorepo/events/mirrors';
import { outboxFollower } from '../monorepo/events/outbox';
import { webhookFollower } from '../monorepo/events/webhooks';
import type { Monorepo } from '../monorepo/monorepo';
import { trainFollower } from '../monorepo/trains/conductor';
import { runWaker } from '../monorepo/proposals/waker';
import { withHeartbeats } from './support';

export interface OutboxActivities {
  drainOutbox: () => Promise<Shift>;
  indexFiles: () => Promise<Shift>;
  planTrains: () => Promise<Shift>;
  deliverWebhooks: (name: string) => Promise<Shift>;
  pushMirror: (name: string) => Promise<Shift>;
}

/** Ends this process's shifts. Temporal would first wait out the whole shutdown grace for them. */
const stopping = new AbortController();
setMaxListeners(0, stopping.signal);

export function outboxActivities(repo: Monorepo): OutboxActivities {
  const shift = (follower: Follower): Promise<Shift> =>
    withHeartbeats((cancelled) => workShift(repo, follower, AbortSignal.any([cancelled, stopping.signal])));
  return {
    drainOutbox: () => shift(outboxFollower(repo)),
    indexFiles: () => shift(indexFollower(repo)),
    planTrains: () => shift(trainFollower(repo)),
    pushMirror(name) {
      const mirror = repo.settings.mirrors.find((one) => one.name === name);
      return mirror ? shift(mirrorFollower(repo, mirror)) : Promise.resolve({ idle: true });
    },
    deliverWebhooks(name) {
      const receiver = repo.settings.webhooks.find((webhook) => webhook.name === name);
      return receiver ? shift(webhookFollower(repo, receiver)) : Promise.resolve({ idle: true });
    },
  };
}

/** Starts the workflows above whenever they have work, and wakes blocked proposals, until the function that it gives is called. */
export async function startFollowers(repo: Monorepo): Promise<() => void> {
  const { webhooks } = repo.settings;
  await registerWebhooks(
    repo.db,
    webhooks.map(({ name }) => name),
  );
  const followers = [
    outboxFollower(repo),
    indexFollower(repo),
    trainFollower(repo),
    ...webhooks.map((one) => webhookFollower(repo, one)),
    ...repo.settings.mirrors.map((one) => mirrorFollower(repo, one)),
  ];
  for (const follower of followers) void keepUp(repo, follower, stopping.signal);
  void runWaker(repo, stopping.signal);
  return () => stopping.abort();
}
