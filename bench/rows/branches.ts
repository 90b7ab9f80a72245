import { projectPath } from '../load/fixtures';
import { ownDirectory } from '../load/pusher';
import { range, spread } from '../measure/samples';
import { mirrorTo, startHttpBackend } from '../peers/baseline';
import { tipAt } from '../peers/peer';
import { startTrunkline, trunklinePeer } from '../peers/trunkline';
import { rounded, timeRatio, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Agent, run, scratch, Trunkline, until } from '../support';
import { smallMonorepo, warmUp } from './arena';
import { LonePair } from './lone';
import { race } from './rate';

const AGENTS = 16;
const LOOK_EVERY_MS = 500;

/** Pushes this many branches, each with a commit of its own. */
async function parkBranches(server: Trunkline, path: string, count: number): Promise<void> {
  await server.api('PUT', '/policies?path=/', { branches: {} });
  const agent = await Agent.clone(server.gitUrl(path), scratch('parker'), 'parker');
  const input = range(count).map(
    (n) =>
      `commit refs/heads/parked/${n}\ncommitter Parker <parker@example.com> 1700000000 +0000\ndata 5\nPark\n` +
      `from refs/heads/main\nM 100644 inline parked-${n}\ndata 2\nx\n`,
  );
  await run('git', ['fast-import', '--quiet'], { cwd: agent.dir, input });
  await agent.git('push', '--quiet', 'origin', 'refs/heads/parked/*:refs/heads/parked/*');
  const listed = (await agent.git('ls-remote', '--heads', 'origin')).split('\n').length - 1;
  if (listed !== count) throw new Error(`${path} has ${listed} of ${count} branches`);
}

/** The pusher's own directory has the branches, and its clone has fetched them all. */
export async function manyBranches(sizes: Sizes): Promise<Result> {
  const fixture = await smallMonorepo();
  const [crowded, plain] = [await startTrunkline(fixture), await startTrunkline(fixture)];
  for (const peer of [crowded, plain]) await warmUp(peer, sizes);
  await parkBranches(crowded.server, projectPath(0), sizes.branches);
  const pair = await LonePair.clone(crowded, plain, sizes.lonePushes);
  const [among, alone] = await pair.time();
  await pair.check();
  const measure = `a lone push to main beside ${rounded(sizes.branches)} branches, against none`;
  return { figures: [timeRatio(measure, spread(among), spread(alone), 1.2)], samples: { among, alone } };
}

/** The mirror's remote runs on this machine too, so its work counts against the agents. */
export async function mirrored(sizes: Sizes): Promise<Result> {
  const [fixture, remote] = [await smallMonorepo(), await startHttpBackend()];
  const server = new Trunkline(mirrorTo(remote.url, '/'));
  const [trunkline, rival] = [
    await trunklinePeer(server, await server.start('serve'), fixture),
    await startTrunkline(fixture),
  ];
  for (const peer of [trunkline, rival]) await warmUp(peer, sizes);
  const isLevel = async (): Promise<boolean> => (await tipAt(remote.url)) === (await tipAt(trunkline.rootUrl));
  await until('the mirror has the fixture', isLevel);

  const lags: number[] = [];
  const look = async (): Promise<unknown> =>
    lags.push(
      ...(await server.api<{ items: { lagSeconds: number }[] }>('GET', '/mirrors')).items.map((one) => one.lagSeconds),
    );
  const looking = setInterval(() => void look().catch(() => undefined), LOOK_EVERY_MS);
  const [ours, theirs] = await race({ sizes, fixture, trunkline, rival }, AGENTS, ownDirectory, ownDirectory).finally(
    () => clearInterval(looking),
  );
  await until('the mirror has caught up', isLevel);
  const figures: Figure[] = [
    {
      measure: `landings a second with a mirror of /, against none, ${AGENTS} agents`,
      measured: rounded(ours.perSecond),
      against: rounded(theirs.perSecond),
      value: ours.perSecond / theirs.perSecond,
      unit: '×',
      target: ['at least', 0.9],
    },
    { measure: "the mirror's longest lag meanwhile", value: Math.max(...lags), unit: ' s', target: ['under', 10] },
  ];
  return { figures, samples: { ours, theirs, lags } };
}
