import { buildRepository, fileName, projectFiles, projectPath } from '../load/fixtures';
import { ownDirectory, Pusher, whilePushing } from '../load/pusher';
import { range, timeMs } from '../measure/samples';
import { checkLanded, tipAt } from '../peers/peer';
import { importAt, startTrunkline } from '../peers/trunkline';
import { rounded, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Agent, run, scratch, Trunkline, until } from '../support';
import { smallMonorepo } from './arena';

const FILES_IN_A_VIEW = 100;

export async function moveDirectory({ views }: Sizes): Promise<Result> {
  const peer = await startTrunkline(await smallMonorepo());
  const { server } = peer;
  await importAt(server, '/old', await buildRepository([projectFiles(views, FILES_IN_A_VIEW)]));
  const tipsBelow = async (top: string): Promise<string> => {
    const tips: string[] = [];
    for (const index of range(views)) tips.push(await tipAt(server.gitUrl(top + projectPath(index))));
    return tips.join();
  };
  const before = await tipsBelow('/old');
  const pusher = await Pusher.clone({ ...peer, base: await tipAt(peer.rootUrl) }, ownDirectory(0));
  const { moveMs, waits } = await whilePushing([pusher], async (landings) => {
    await until('the agent is landing', () => landings.length >= 3);
    const start = landings.length;
    const tookMs = await timeMs(() => server.api('POST', '/moves', { from: '/old', to: '/new' }));
    // The push that is under way may be one that the move held up.
    const during = landings.length;
    await until('the agent lands again', () => landings.length > during);
    return { moveMs: tookMs, waits: landings.slice(start).map((landing) => landing.tookMs) };
  });
  if ((await tipsBelow('/new')) !== before) throw new Error('A view did not keep its tip');
  await checkLanded(peer, pusher.marks);
  return {
    figures: [
      {
        measure: `the slowest push elsewhere while a directory with ${rounded(views)} views moves`,
        measured: `the move took ${rounded(moveMs)} ms`,
        value: Math.max(...waits),
        unit: ' ms',
        target: ['under', 2000],
      },
    ],
    samples: { moveMs, waits },
  };
}

const AUTHORS = 20;
const BRANCHES = 10;
const [MERGE_EVERY, TAGS] = [10, 100];

/** Every tenth commit is made on a side branch, and the next merges it. */
function* sourceStream(commits: number): Generator<string> {
  for (let mark = 1; mark <= commits; mark++) {
    const who = `Author ${mark % AUTHORS} <author@example.com> ${1_600_000_000 + mark} +0000`;
    const isMerge = mark % MERGE_EVERY === 0;
    const parents = mark === 1 ? '' : isMerge ? `from :${mark - 2}\nmerge :${mark - 1}\n` : `from :${mark - 1}\n`;
    const edit = isMerge ? mark - 1 : mark;
    const [path, content] = [`src/part-${edit % 37}/${fileName(edit % 29)}`, `${edit}\n`];
    yield `commit refs/heads/main\nmark :${mark}\ncommitter ${who}\ndata <<END\nChange ${mark}\nEND\n${parents}`;
    yield `M 100644 inline ${path}\ndata ${content.length}\n${content}`;
    if (mark % (commits / TAGS) === 0) yield `tag v${mark}\nfrom :${mark}\ntagger ${who}\ndata 8\nRelease\n`;
    if (mark % (commits / BRANCHES) === 0) {
      yield `commit refs/heads/work-${mark}\ncommitter ${who}\ndata 5\nWork\nfrom :${mark}\nM 100644 inline work\ndata 0\n`;
    }
  }
}

/** An import at `/` makes no copies and this one brings no other refs, so it does just what the first release did. */
export async function wholeImport({ importedCommits }: Sizes): Promise<Result> {
  const cwd = scratch('source');
  await run('git', ['init', '--quiet', '--bare', '--initial-branch=main'], { cwd });
  await run('git', ['fast-import', '--quiet'], { cwd, input: sourceStream(importedCommits) });
  const [plain, whole] = [new Trunkline(), new Trunkline()];
  for (const server of [plain, whole]) await server.start('serve');
  await whole.api('PUT', '/policies?path=/', { branches: {} });
  const timeImport = (server: Trunkline, ...flags: string[]): Promise<number> =>
    timeMs(async () => {
      const { ok, stderr } = await server.cli('import', cwd, ...flags);
      if (!ok) throw new Error(stderr);
    });
  const plainMs = await timeImport(plain, '--only-main');
  const wholeMs = await timeImport(whole, '--at', '/services/shop');

  const refs = await run('git', ['ls-remote', '--refs', whole.gitUrl('/services/shop')]);
  if (refs.split('\n').length !== 1 + TAGS + BRANCHES) throw new Error(`Some refs were left:\n${refs}`);
  const root = await Agent.clone(whole.gitUrl('/'), scratch('root'), 'reader');
  const file = `src/part-1/${fileName(1)}`;
  const blamed = /^author (.*)/m.exec(await root.git('blame', '--porcelain', `services/shop/${file}`))?.[1];
  if (blamed !== (await run('git', ['log', '-1', '--format=%an', '--', file], { cwd }))) {
    throw new Error(`Blame from / names ${blamed}`);
  }
  return {
    figures: [
      {
        measure: `importing ${rounded(importedCommits)} commits two levels down, with tags and branches, against main alone at /`,
        measured: `${rounded(wholeMs / 1000)} s`,
        against: `${rounded(plainMs / 1000)} s`,
        value: wholeMs / plainMs,
        unit: '×',
        target: ['at most', 2],
      },
    ],
    samples: { plainMs, wholeMs },
  };
}
