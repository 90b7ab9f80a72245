import { check } from '../../bench/chaos/checker';
import { Clone, scratch } from '../support';

const push = (name: string, outcome: string, more = {}) => ({
  name,
  outcome,
  files: { [`/app/${name}`]: name },
  startedAt: 0,
  endedAt: 1,
  ...more,
});

/** Judges plain repositories that have these commits: a root, and a view of /app that may differ from it. */
async function problemsOf({ pushes, commits, inView = commits, sightings = [] }) {
  const [root, view] = await Promise.all([Clone.init(), Clone.init()]);
  await root.commit({}, 'Start');
  for (const files of commits)
    await root.commit(Object.fromEntries(Object.entries(files).map(([name, text]) => [`app/${name}`, text])), 'Land');
  for (const files of inView) await view.commit(files, 'Land');
  const { problems } = await check({ pushes, sightings, urls: { '/': root.dir, '/app': view.dir } }, scratch());
  return [...new Set(problems.map(({ kind }) => kind))];
}

const [A, B] = [{ a: 'a' }, { b: 'b' }];
const a = push('a', 'acknowledged');

test('the checker passes a true history, whichever way the unknown pushes went', async () => {
  const pushes = [a, push('b', 'unknown'), push('c', 'unknown'), push('d', 'refused')];
  expect(await problemsOf({ pushes, commits: [A, B] })).toEqual([]);
});

test.concurrent.each([
  ['lost', 'an acknowledged push is missing', { pushes: [a, push('b', 'acknowledged')], commits: [A] }],
  ['refused but landed', 'a refused push is there', { pushes: [a, push('b', 'refused')], commits: [A, B] }],
  ['twice', 'a push is undone and lands again', { pushes: [a, push('b', 'unknown')], commits: [B, A, { a: null }, A] }],
  ['stray', 'a second landing changes nothing', { pushes: [a], commits: [A, {}] }],
  ['stray', 'one landing holds two pushes', { pushes: [a, push('b', 'unknown')], commits: [{ ...A, ...B }] }],
  ['stray', 'a file is nobody’s', { pushes: [a], commits: [A, B] }],
  [
    'torn',
    'half a push is there',
    { pushes: [push('a', 'unknown', { files: { '/app/a': 'a', '/app/b': 'b' } })], commits: [A] },
  ],
  [
    'out of order',
    'a later push lands first',
    { pushes: [a, push('b', 'acknowledged', { startedAt: 2, endedAt: 3 })], commits: [B, A] },
  ],
  [
    'out of order',
    'a stack lands from its top',
    { pushes: [a, push('b', 'acknowledged', { after: 'a' })], commits: [B, A] },
  ],
  ['diverged', 'a view lacks a landing', { pushes: [a, push('b', 'unknown')], commits: [A, B], inView: [A] }],
  [
    'rewound',
    'a tip that was fetched is gone',
    { pushes: [a], commits: [A], sightings: [{ directory: '/app', tip: '1'.repeat(40) }] },
  ],
])('it reports "%s" when %s', async (kind, _, history) => {
  expect(await problemsOf(history)).toEqual([kind]);
});
