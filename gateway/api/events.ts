import { setMaxListeners } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { EVENT_NUMBER, type EVENTS_API } from '../../core/api/events';
import { matches, type EventFilter, type NumberedEvent } from '../../core/events';
import { veilEvent } from '../../core/veil';
import { EVENTS_TOPIC, findEventsAfter, readEventMarks } from '../../db/events';
import type { Watch } from '../../db/notifier';
import type { Db } from '../../db/sql';
import { describeMirrors } from '../../monorepo/events/mirrors';
import { describeWebhook, judgePosition, moveWebhook, resumeWebhook } from '../../monorepo/events/positions';
import { requireAdmin } from '../auth';
import { badRequest, orProblem } from '../problem';
import type { Call, CallTo, Handlers } from './router';

const BATCH = 200;
const KEEP_ALIVE_MS = 15_000;

export const eventsHandlers: Handlers<typeof EVENTS_API> = {
  'GET /events': stream,
  'GET /mirrors': async ({ repo }) => ({ items: await describeMirrors(repo), next: null }),
  async 'GET /webhooks'({ repo: { db, settings } }) {
    return { items: await Promise.all(settings.webhooks.map((receiver) => describeWebhook(db, receiver))), next: null };
  },
  'PUT /webhooks/:name/position': async ({ repo, requester, params, body }) =>
    orProblem(await moveWebhook(repo, requireAdmin(requester), params.name, body.position)),
  'POST /webhooks/:name/resume': async ({ repo, requester, params }) =>
    orProblem(await resumeWebhook(repo, requireAdmin(requester), params.name)),
};

async function stream(call: CallTo<'GET /events'>): Promise<void> {
  const { ctx, repo, query, signal, stopping } = call;
  const filter = { types: query.type, paths: query.path?.map(call.around) };
  const given = ctx.get('Last-Event-ID') || query.after;
  if (given !== undefined && !EVENT_NUMBER.test(given)) throw badRequest("Last-Event-ID takes an event's number.");
  const marks = await readEventMarks(repo.db);
  const position = Number(given ?? marks.numbered);
  orProblem(
    judgePosition(position, marks, (at) => `Read the present state afresh, and resume with Last-Event-ID: ${at}`),
  );

  ctx.set({ 'Content-Type': 'text/event-stream', 'Cache-Control': 'no-store', 'X-Accel-Buffering': 'no' });
  if (ctx.method === 'HEAD') return;
  ctx.respond = false;
  // An id with no data is no event, but lets a reader that is cut off before its first event resume.
  ctx.res.write(given === undefined ? `id: ${position}\n\n` : ': resumed\n\n');
  const watch = repo.notifier.watch(EVENTS_TOPIC);
  const hangUp = (): void => {
    ctx.res.end();
    // Ending is not enough for a reader that has stopped reading.
    if (ctx.res.writableLength > 0) ctx.res.destroy();
    watch.ring();
  };
  setMaxListeners(0, stopping);
  for (const end of [signal, stopping]) end.addEventListener('abort', hangUp);
  try {
    await follow(call, watch, filter, position);
  } finally {
    for (const end of [signal, stopping]) end.removeEventListener('abort', hangUp);
    watch.close();
    ctx.res.end();
  }
}

/** Holds one batch at a time, however far behind the reader is. */
async function follow(
  { repo, auth, ctx, requester, signal, stopping }: Call,
  watch: Watch,
  filter: EventFilter,
  position: number,
): Promise<void> {
  const { slowReaderSeconds } = repo.settings.events;
  const keepAliveMs = Math.min(KEEP_ALIVE_MS, repo.settings.limits.silenceSeconds * 500);
  let [reader, told, keepAliveAt] = [requester, position, Date.now() + keepAliveMs];
  while (!signal.aborted && !stopping.aborted) {
    const events = await readTogether(repo.db, position);
    // Some expired before this reader got to them. It is told so when it comes back.
    if (events[0] && events[0].number !== position + 1) return;
    const wanted = events.filter((event) => matches(filter, event)).flatMap((event) => veilEvent(reader, event) ?? []);
    position = events.at(-1)?.number ?? position;
    told = wanted.at(-1)?.number ?? told;
    let text = wanted.map(frameOf).join('');
    if (Date.now() >= keepAliveAt) {
      // The token may have expired, or been revoked or narrowed, since.
      reader = await auth.require(ctx, 'read', 'filtered');
      text += told === position ? ': alive\n\n' : `id: ${position}\n\n`;
      [told, keepAliveAt] = [position, Date.now() + keepAliveMs];
    }
    if (text !== '' && !(await send(ctx.res, text, slowReaderSeconds))) {
      repo.log.info({ requester: requester.name, position }, 'dropped a slow reader');
      ctx.res.destroy();
      return;
    }
    if (events.length < BATCH) await watch.next(keepAliveAt - Date.now());
  }
}

function frameOf(event: NumberedEvent): string {
  return `id: ${event.number}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

const gathering = new Map<number, Promise<NumberedEvent[]>>();

/** Readers that wake together at one position share a query. None joins a query already sent: it may miss an event. */
function readTogether(db: Db, position: number): Promise<NumberedEvent[]> {
  const read =
    gathering.get(position) ??
    nextTurn().then(() => {
      gathering.delete(position);
      return findEventsAfter(db, position, BATCH);
    });
  gathering.set(position, read);
  return read;
}

/** False if the reader is still there but has not taken the text in time. */
async function send(res: ServerResponse, text: string, patienceSeconds: number): Promise<boolean> {
  if (res.writableEnded || res.destroyed || res.write(text)) return true;
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), patienceSeconds * 1000);
    const done = (): void => {
      clearTimeout(timer);
      res.off('drain', done).off('close', done);
      resolve(true);
    };
    res.on('drain', done).on('close', done);
  });
}
