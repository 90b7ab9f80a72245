import { Trunkline } from '../../client';
import { buildRepository, projectFiles } from '../load/fixtures';
import { Shell } from '../load/shell';
import { spread, timeMs, warmThenAlternate } from '../measure/samples';
import { startTrunkline } from '../peers/trunkline';
import { rounded, timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';

const FILES_IN_A_PROJECT = 100;
/** Few files hold it, so both sides read them all. */
const TEXT = 'value_beef';

export async function search({ views, searches }: Sizes): Promise<Result> {
  const projects = 10 * views;
  const fixture = await buildRepository([projectFiles(projects, FILES_IN_A_PROJECT), [['last', TEXT]]]);
  const { url, token } = (await startTrunkline(fixture)).server;
  const [api, shell] = [new Trunkline({ url, token }), new Shell(fixture)];
  const counts = new Set<number>();
  const [ours, theirs] = await warmThenAlternate(
    searches,
    () => timeMs(async () => counts.add((await api.all('GET /search', { query: { q: TEXT } })).length)),
    () => timeMs(async () => counts.add((await shell.tryRun(`git grep -nIF ${TEXT} main`)).output.split('\n').length)),
  );
  if (counts.size !== 1) throw new Error(`The searches found different numbers of lines: ${[...counts].join(', ')}`);
  const measure = `a search of ${rounded(projects * FILES_IN_A_PROJECT)} files, against git grep of the same tree`;
  return { figures: [timeRatio(measure, spread(ours), spread(theirs), 1.3)], samples: { ours, theirs } };
}
