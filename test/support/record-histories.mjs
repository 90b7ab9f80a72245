// Saves histories of the workflows that are named as arguments, from a fresh run of test/histories/scenarios.ts.
// Build first. The earlier ones stay, to prove that a changed workflow still replays them.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import jestConfig from '../../jest.config.mjs';
import setUp from './global-setup.mjs';
import tearDown from './global-teardown.mjs';

const require = createRequire(import.meta.url);
const { Client, Connection } = require('@temporalio/client');
const { historyToJSON } = require('@temporalio/common/lib/proto-utils');

const ROOT = join(fileURLToPath(import.meta.url), '../../..');
const SAVED = join(ROOT, 'test/histories/saved');
const MOST_SHAPES_OF_A_TYPE = 5;

const wanted = process.argv.slice(2);
if (wanted.length === 0) throw new Error('Name the workflows to record, such as: push integration');
await setUp();
try {
  await runScenarios();
  save(await shortestOfEachShape());
} finally {
  await tearDown();
}

async function runScenarios() {
  const { transform, testTimeout } = jestConfig;
  const config = { rootDir: ROOT, roots: ['test/histories'], testMatch: ['**/scenarios.ts'], transform, testTimeout };
  const args = [require.resolve('jest/bin/jest'), '--runInBand', '--config', JSON.stringify(config)];
  const [code] = await once(spawn(process.execPath, args, { stdio: 'inherit' }), 'exit');
  if (code !== 0) throw new Error('A scenario failed, so the saved histories are as they were.');
}

/** By the type of workflow, then by its steps. */
async function shortestOfEachShape() {
  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  const { workflow } = new Client({ connection });
  const shortest = new Map();
  for await (const { type, workflowId, runId } of workflow.list({ query: 'ExecutionStatus != "Running"' })) {
    if (!wanted.includes(type)) continue;
    const { events } = await workflow.getHandle(workflowId, runId).fetchHistory();
    const steps = stepsOf(events);
    if (!shortest.has(type)) shortest.set(type, new Map());
    const known = shortest.get(type).get(steps.join());
    if (!known || events.length < known.events.length) shortest.get(type).set(steps.join(), { steps, events });
  }
  await connection.close();
  return shortest;
}

function save(shortest) {
  for (const [type, shapes] of shortest) {
    mkdirSync(join(SAVED, type), { recursive: true });
    for (const { events } of mostVaried([...shapes.values()])) {
      const text = JSON.stringify(JSON.parse(historyToJSON({ events })), anonymise(process.env.TEST_DIR));
      const name = createHash('sha256').update(text).digest('hex').slice(0, 8);
      writeFileSync(join(SAVED, type, `${name}.json`), `${text}\n`);
    }
  }
  console.log(`Recorded histories of ${[...shortest.keys()].sort().join(', ')}`);
}

/** The distinct things that happened, in the order in which each first did. */
function stepsOf(events) {
  const steps = events.flatMap((event) => {
    const details = event.markerRecordedEventAttributes?.details;
    if (details) return [[parse(details.data?.payloads[0]).activity_type, stateIn(details.result)].join(' ')];
    if (Object.keys(event).some((key) => key.startsWith('workflowTask'))) return [];
    return event.activityTaskScheduledEventAttributes?.activityType.name ?? event.eventType;
  });
  return [...new Set([...steps, stateIn(events.at(-1).workflowExecutionCompletedEventAttributes?.result)])];
}

function stateIn(result) {
  const value = parse(result?.payloads[0]);
  return (value?.outcome ?? value?.verdict ?? value)?.state;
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
      .replaceAll(ROOT, '/trunkline')
      .replace(host, (_, pid) => (pid ? 'worker' : 'host'));
  return (key, value) => {
    if (key === 'stackTrace') return undefined;
    if (typeof value !== 'string' || key === 'encoding') return value;
    if (key !== 'data') return clean(value);
    return Buffer.from(clean(Buffer.from(value, 'base64').toString())).toString('base64');
  };
}
