import { createHash } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';

const require = createRequire(import.meta.url);
const { Client, Connection } = require('@temporalio/client');
const { historyToJSON } = require('@temporalio/common/lib/proto-utils');

const SAVED = 'test/histories/saved';
const MOST_SHAPES_OF_A_TYPE = 6;
const MOST_EVENTS = 150;

/**
 * Saves, for each type of workflow that the tests ran, the shortest history of each shape. Types that did not run keep
 * what they have. `keepOld` keeps the earlier ones of every type, to prove that a changed workflow still replays them.
 */
export async function recordHistories(address, testDir, keepOld) {
  const connection = await Connection.connect({ address });
  const { workflow } = new Client({ connection });
  const shortest = new Map();
  for await (const { type, workflowId, runId } of workflow.list()) {
    const { events } = await workflow.getHandle(workflowId, runId).fetchHistory();
    const steps = stepsOf(events);
    if (steps.length === 0 || events.length > MOST_EVENTS) continue;
    if (!shortest.has(type)) shortest.set(type, new Map());
    const known = shortest.get(type).get(steps.join());
    if (!known || events.length < known.events.length) shortest.get(type).set(steps.join(), { steps, events });
  }
  await connection.close();

  for (const [type, shapes] of shortest) {
    if (!keepOld) rmSync(join(SAVED, type), { recursive: true, force: true });
    mkdirSync(join(SAVED, type), { recursive: true });
    for (const { events } of mostVaried([...shapes.values()])) {
      const text = JSON.stringify(JSON.parse(historyToJSON({ events })), anonymise(testDir));
      writeFileSync(
        join(SAVED, type, `${createHash('sha256').update(text).digest('hex').slice(0, 8)}.json`),
        `${text}\n`,
      );
    }
  }
  console.log(`Recorded histories of ${[...shortest.keys()].sort().join(', ')}`);
}

/** The distinct things that happened, in the order in which each first did. Empty if no worker ever answered. */
function stepsOf(events) {
  if (!events.some((event) => event.workflowTaskCompletedEventAttributes)) return [];
  const steps = events.map((event) => {
    const marker = event.markerRecordedEventAttributes;
    if (marker) return parse(marker.details.data?.payloads[0]).activity_type ?? marker.markerName;
    return event.activityTaskScheduledEventAttributes?.activityType.name ?? event.eventType;
  });
  const verdict = parse(events.at(-1).workflowExecutionCompletedEventAttributes?.result?.payloads[0]);
  return [...new Set([...steps, verdict?.state])];
}

function parse(payload) {
  return payload?.data?.length ? JSON.parse(Buffer.from(payload.data).toString()) : {};
}

/** The shortest first, then whichever shows the most that those before it do not, until none shows anything new. */
function mostVaried(shapes) {
  const pairsOf = ({ steps }) => steps.map((step, n) => `${steps[n - 1]} ${step}`);
  const chosen = shapes.sort((a, b) => a.events.length - b.events.length).slice(0, 1);
  while (chosen.length < MOST_SHAPES_OF_A_TYPE) {
    const shown = new Set(chosen.flatMap(pairsOf));
    const news = (shape) => pairsOf(shape).filter((pair) => !shown.has(pair)).length;
    const best = shapes.reduce((a, b) => (news(b) > news(a) ? b : a));
    if (news(best) === 0) break;
    chosen.push(best);
  }
  return chosen;
}

/** A replacer for JSON.stringify that leaves nothing of this machine, inside payloads either. */
function anonymise(testDir) {
  const host = new RegExp(`(\\d+@)?(?<![a-z\\d])${hostname().replace(/\W/g, '\\$&')}(?![a-z\\d])`, 'gi');
  const clean = (text) =>
    text
      .replaceAll(testDir, '/scratch')
      .replaceAll(resolve('.'), '/trunkline')
      .replace(host, (_, pid) => (pid ? 'worker' : 'host'));
  return (key, value) => {
    if (key === 'stackTrace') return undefined;
    if (typeof value !== 'string' || key === 'encoding') return value;
    if (key !== 'data') return clean(value);
    return Buffer.from(clean(Buffer.from(value, 'base64').toString())).toString('base64');
  };
}
