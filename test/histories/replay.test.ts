import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { DeterminismViolationError } from '@temporalio/workflow';

const SAVED = join(__dirname, 'saved');
const BUNDLE = readFileSync(join(__dirname, '../../dist/workflow-bundle.js'), 'utf8');

const histories = readdirSync(SAVED).flatMap((type) =>
  readdirSync(join(SAVED, type)).map((file) => ({
    type,
    name: `${type}/${file}`,
    history: JSON.parse(readFileSync(join(SAVED, type, file), 'utf8')),
  })),
);

beforeAll(() => {
  const logging = { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } as const;
  Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging } });
});

/** Each history's error, or undefined, by its name. Replaying throws none of them. */
async function replay(code: string, which: typeof histories) {
  const runs = which.map(({ history }) => ({
    history,
    workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId,
  }));
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: { code } }, runs))
    errors.push([which[errors.length].name, error]);
  return Object.fromEntries(errors);
}

test('every saved history replays', async () => {
  const errors = await replay(BUNDLE, histories);

  expect(errors).toStrictEqual(Object.fromEntries(histories.map(({ name }) => [name, undefined])));
});

test.each([
  ['calls another step in place of its check', '.checkPush(attempt)', '.admit(attempt)'],
  ['gains a step', 'const admitted = await admit(', 'await admit(attempt); const admitted = await admit('],
])('a push workflow that %s fails to replay', async (_, before, after) => {
  expect(BUNDLE).toContain(before);
  const landings = histories.filter(
    ({ type, history }) => type === 'push' && stepsIn(history).includes('claimAndLand'),
  );

  const errors = await replay(BUNDLE.replaceAll(before, after), landings);

  expect(landings.length).toBeGreaterThan(0);
  expect(Object.values(errors)).toEqual(landings.map(() => expect.any(DeterminismViolationError)));
});

function stepsIn({ events }) {
  const markers = events.flatMap((event) => event.markerRecordedEventAttributes?.details.data.payloads ?? []);
  return markers.map(({ data }) => JSON.parse(atob(data)).activity_type);
}
