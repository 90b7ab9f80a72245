import { shellWord } from '../../core/text';
import { buildRepository, fileName, projectFiles, projectPath, type Files } from '../load/fixtures';
import { Shell } from '../load/shell';
import { alternate, range, spread, timeMs, warmThenAlternate } from '../measure/samples';
import { tipAt } from '../peers/peer';
import { importAt, startTrunkline } from '../peers/trunkline';
import { rounded, timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Agent, scratch } from '../support';
import { smallMonorepo } from './arena';

const FILES_IN_A_PROJECT = 100;
const PATH = '/limited';

function* history(projects: number, commits: number): Generator<Files> {
  yield projectFiles(projects, FILES_IN_A_PROJECT);
  for (const index of range(commits - 1))
    yield [[`${projectPath(index % projects).slice(1)}/${fileName(0)}`, `${index}\n`]];
}

/** Two tokens take turns at one large directory of one server. One reads only that directory. */
export async function readScopes({ views, deepCommits, clones, lonePushes }: Sizes): Promise<Result> {
  const [projects, commits] = [10 * views, deepCommits / 2];
  const { server } = await startTrunkline(await smallMonorepo());
  await importAt(server, PATH, await buildRepository(history(projects, commits)));
  await server.api('POST', '/repack');
  const urlFor = async (name: string, readPaths: string[]): Promise<string> => {
    const { secret } = await server.api<{ secret: string }>('POST', '/tokens', { name, paths: [PATH], readPaths });
    return shellWord(server.gitUrl(PATH).replace(server.token, secret));
  };
  const [limited, full] = [await urlFor('limited', [PATH]), await urlFor('full', ['/'])];

  const cloner = new Shell(scratch('clones'));
  const timeClones = (flags: string): Promise<[number[], number[]]> => {
    const clone = async (url: string): Promise<number> => {
      await cloner.run('rm -rf clone');
      return timeMs(() => cloner.run(`git clone -q ${flags} ${url} clone`));
    };
    return alternate(
      Math.ceil(clones / 4),
      () => clone(limited),
      () => clone(full),
    );
  };
  const [whole, partial] = [await timeClones(''), await timeClones('--filter=blob:none')];

  const agent = await Agent.clone(server.gitUrl(PATH), scratch('agent'), 'agent');
  const pusher = new Shell(agent.dir, agent.identity);
  const file = `.${projectPath(0)}/${fileName(1)}`;
  const push = async (url: string): Promise<number> => {
    await pusher.run(`echo more >>${file} && git commit -q -m More ${file}`);
    return timeMs(() => pusher.run(`git push -q ${url} HEAD:main`));
  };
  const pushes = await warmThenAlternate(
    lonePushes,
    () => push(limited),
    () => push(full),
  );
  if ((await tipAt(server.gitUrl(PATH))) !== (await agent.git('rev-parse', 'HEAD')))
    throw new Error('A push did not land');

  const size = `${rounded(projects * FILES_IN_A_PROJECT)} files and ${rounded(commits)} commits`;
  const against = (what: string, [ours, theirs]: [number[], number[]], most: number): Result['figures'][number] =>
    timeRatio(`a limited token's ${what} at ${size}, against a full token's`, spread(ours), spread(theirs), most);
  return {
    figures: [against('clone', whole, 1.3), against('partial clone', partial, 1.3), against('push', pushes, 1.2)],
    samples: { whole, partial, pushes },
  };
}
