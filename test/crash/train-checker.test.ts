import { checkTrains } from '../../bench/chaos/train-checker';
import { Clone } from '../support';

interface Step {
  file: string;
  /** The value of its Mono-Tested-With trailer. */
  batch?: number;
  passed?: boolean;
  /** Whether a fetch gave it as the tip. */
  seen?: boolean;
}

/** Judges a plain repository with these commits, in which only shop/ needs a check. */
async function judge(steps: Step[], pushes = []) {
  const root = await Clone.init();
  await root.commit({ 'shop/start': '' }, 'Start');
  const since = await root.git('rev-parse', 'HEAD');
  const [passes, sightings] = [[], []];
  for (const { file, batch, passed, seen } of steps) {
    await root.commit({ [file]: file }, batch ? `Land\n\nMono-Tested-With: ${batch}` : 'Land');
    if (passed) passes.push(await root.git('rev-parse', 'HEAD:shop'));
    if (seen) sightings.push({ directory: '/', tip: await root.git('rev-parse', 'HEAD') });
  }
  return checkTrains({ footprint: ['/shop'], since, passes, badPrefix: 'bad-' }, { pushes, sightings }, root.dir);
}

const inner = { file: 'shop/a', batch: 2 };
const last = { file: 'shop/b', passed: true };

test('the checker passes changes that were tested alone or as a batch, and a bad one that failed', async () => {
  const steps = [inner, { ...last, seen: true }, { file: 'elsewhere' }, { file: 'shop/c', passed: true }];

  expect(await judge(steps, [{ name: 'bad-1', code: 'CHECK_FAILED' }])).toEqual({
    problems: [],
    landed: { alone: 1, 'in a batch': 2 },
  });
});

test.concurrent.each([
  ['untested', 'only a later tree passed', [{ file: 'shop/a' }, last], []],
  ['untested', "a batch's last tree did not pass", [{ ...inner, passed: true }, { file: 'shop/b' }], []],
  ['half a batch', 'the history ends inside one', [inner], []],
  ['half a batch', 'another landing comes inside one', [inner, { file: 'elsewhere' }, last], []],
  ['half a batch', 'another batch comes inside one', [inner, { file: 'shop/c', batch: 3 }, last], []],
  ['half a batch', 'a fetch stopped inside one', [{ ...inner, seen: true }, last], []],
  ['failed wrongly', 'a sound change failed its check', [], [{ name: 'sound', code: 'CHECK_FAILED' }]],
])('it reports "%s" when %s', async (kind, _, steps, pushes) => {
  expect((await judge(steps, pushes)).problems).toMatchObject([{ kind }]);
});
