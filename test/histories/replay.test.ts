import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { DeterminismViolationError } from '@temporalio/workflow';
import * as workflows from '../../workflows';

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

test('every workflow has a saved history', () => {
  expect(readdirSync(SAVED).sort()).toEqual(Object.keys(workflows).sort());
});

test.each([
  ['calls another step in place of one', 'await publish(attempt)', 'await handOver(attempt)'],
  ['gains a step', 'const verdict = await publish(', 'await publish(attempt); const verdict = await publish('],
])('a workflow that %s fails to replay', async (_, before, after) => {
  expect(BUNDLE).toContain(before);
  const publications = histories.filter(({ type }) => type === 'publication');

  const errors = await replay(BUNDLE.replaceAll(before, after), publications);

  expect(Object.values(errors)).toContainEqual(expect.any(DeterminismViolationError));
});
