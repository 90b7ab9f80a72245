import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkLanded, type Peer } from '../../bench/peers/peer';
import { scoped } from '../../bench/support/cleanup';
import { Clone, run, scratch } from '../support';

test('a quick benchmark lands pushes on both servers, and reports them in JSON, Markdown and a chart', async () => {
  const out = scratch('results');
  const main = join(__dirname, '../../dist/bench/main.js');

  const { stdout, stderr, code } = await run(process.execPath, [main, '--quick', '--out', out, 'lone', 'agents-4']);

  expect({ code, stderr }).toMatchObject({ code: 0 });
  const { results } = JSON.parse(readFileSync(join(out, 'results.json'), 'utf8'));
  expect(results.lone.samples.ours).toHaveLength(5);
  expect(results.lone.samples.theirs).toHaveLength(5);
  expect(results['agents-4'].samples.ours.refused).toBe(0);
  expect(stdout).toMatch(/\| `lone` .* \| [\d.]+× +\| at most 1.15× +\|/);
  expect(readFileSync(join(out, 'landing-rate.svg'), 'utf8')).toContain('git http-backend');
});

test('the check of what was counted fails for a change that is missing or was made twice', async () => {
  const repository = await Clone.init();
  const base = await repository.commit({ file: 'start\n' });
  for (const mark of ['change 1', 'change 2', 'change 1']) await repository.commit({ file: `${mark}\n` });
  const check = (mark: string) => scoped(() => checkLanded({ rootUrl: repository.dir, base } as Peer, [mark]));

  await expect(check('change 2')).resolves.toBeUndefined();
  await expect(check('change 1')).rejects.toThrow('not in its history once');
  await expect(check('change 3')).rejects.toThrow('not in its history once');
});
