import { Shell } from '../load/shell';
import { spread, timeMs, warmThenAlternate } from '../measure/samples';
import { timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Agent, scratch, Trunkline } from '../support';
import { smallMonorepo } from './arena';

export async function createWorktree({ worktrees }: Sizes): Promise<Result> {
  const root = scratch('worktrees');
  const checkout = await Agent.clone(await smallMonorepo(), root, 'checkout');
  const server = new Trunkline({ settings: { worktrees: { roots: [root] } } });
  await server.start('serve');
  const shell = new Shell(checkout.dir);
  let made = 0;
  const [managed, bare] = await warmThenAlternate(
    worktrees,
    () => timeMs(() => server.api('POST', '/worktrees', { repo: checkout.dir, name: `managed-${++made}` })),
    () => timeMs(() => shell.run(`git worktree add -q ../bare-${++made}`)),
  );
  const listed = (await checkout.git('worktree', 'list')).split('\n').length - 1;
  if (listed !== made) throw new Error(`Git lists ${listed} of the ${made} worktrees`);

  const [ours, theirs] = [spread(managed), spread(bare)];
  const times = timeRatio('what creating a managed worktree adds to git worktree add', ours, theirs);
  return {
    figures: [{ ...times, value: ours.median - theirs.median, unit: ' ms', target: ['at most', 250] }],
    samples: { managed, bare },
  };
}
