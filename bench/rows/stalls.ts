import { PROPOSAL_REF } from '../../core/proposals/rules';
import { buildRepository, fileName, projectPath } from '../load/fixtures';
import { measureStall } from '../measure/bystander';
import { range } from '../measure/samples';
import { importAt, startTrunkline } from '../peers/trunkline';
import { rounded, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Agent, run, scratch, until, type Trunkline } from '../support';
import { smallMonorepo } from './arena';
import { startWithViews } from './scale';

const SECRETS = ['key', 'pem', 'p12', 'pfx', 'jks', 'env', 'crt', 'der', 'gpg', 'asc', 'kdbx', 'tfstate'];
const SHARED_FILES = 1000;
const SHARED_DEPTH = 40;
const PROPOSERS = 4;

/** A pack of a few kilobytes whose directories all share one deep tree, under a policy that must see every path. */
export async function sharedTrees({ stall: { errands, sharers } }: Sizes): Promise<Result> {
  const peer = await startTrunkline(await smallMonorepo());
  await peer.server.api('PUT', '/policies?path=/shared', { deniedPaths: SECRETS.map((ending) => `**/*.${ending}`) });
  const agent = await Agent.clone(peer.server.gitUrl('/shared'), scratch('agent'), 'sharer');
  const git = (args: string[], input: string[]): Promise<string> => run('git', args, { cwd: agent.dir, input });
  const treeOf = (count: number, entry: string): Promise<string> =>
    git(
      ['mktree'],
      range(count).map((index) => `${entry}\t${index}\n`),
    );
  let tree = await treeOf(SHARED_FILES, `100644 blob ${await git(['hash-object', '-w', '--stdin'], ['shared'])}`);
  for (let depth = 0; depth < SHARED_DEPTH; depth++) tree = await treeOf(1, `40000 tree ${tree}`);
  const commit = await agent.git('commit-tree', '-m', 'Share one tree', await treeOf(sharers, `40000 tree ${tree}`));

  const during = `while ${rounded(sharers * SHARED_FILES)} paths meet ${SECRETS.length} globs`;
  return measureStall(peer, { during, errands }, () => agent.git('push', 'origin', `${commit}:refs/heads/main`));
}

export async function manyViews({ stall: { errands, views } }: Sizes): Promise<Result> {
  const peer = await startWithViews(views, 1);
  const agent = await Agent.clone(peer.rootUrl, scratch('agent'), 'sweeper');
  const files = range(views).map((index): [string, string] => [`.${projectPath(index)}/${fileName(0)}`, `${index}\n`]);
  await agent.commit(Object.fromEntries(files), 'Change every project');

  return measureStall(peer, { during: `while one change moves ${rounded(views)} views`, errands }, async () => {
    await agent.git('push', 'origin', `HEAD:${PROPOSAL_REF}`);
    const last = await Agent.clone(peer.server.gitUrl(projectPath(views - 1)), scratch('agent'), 'last');
    if ((await last.git('show', `HEAD:${fileName(0)}`)) !== `${views - 1}`) throw new Error('A view did not move');
  });
}

/** The new policy changes what every proposal lacks, so each of them has to be blocked anew. */
export async function manyBlocked({ stall: { errands, blocked } }: Sizes): Promise<Result> {
  const peer = await startTrunkline(await smallMonorepo());
  const { server } = peer;
  await importAt(server, '/governed', await buildRepository([[['first.txt', 'first\n']]]));
  await server.api('PUT', '/policies?path=/governed', { approvals: { min: 1 } });
  await server.api('POST', '/tokens', { name: 'leaver', kind: 'user', paths: ['/'], roles: ['push'] });
  await Promise.all(range(PROPOSERS).map((first) => proposeShare(server, first, blocked)));

  return measureStall(peer, { during: `while ${rounded(blocked)} blocked proposals wake`, errands }, async () => {
    await server.api('DELETE', '/tokens/leaver');
    await server.api('PUT', '/policies?path=/governed', { approvals: { min: 2 } });
    for (const index of range(blocked)) {
      await until('a proposal is blocked anew', async () => {
        const { missing } = await server.api<{ missing: { message: string }[] }>('GET', `/proposals/${index + 1}`);
        return missing[0]?.message.startsWith('2 approvals');
      });
    }
  });
}

async function proposeShare(server: Trunkline, first: number, total: number): Promise<void> {
  const agent = await Agent.clone(server.gitUrl('/governed'), scratch('agent'), `proposer-${first}`);
  for (let index = first; index < total; index += PROPOSERS) {
    await agent.git('reset', '--quiet', '--hard', 'origin/main');
    await agent.commit({ [fileName(index)]: `${index}\n` }, `Propose ${index}`);
    await agent.git('push', '--quiet', 'origin', `HEAD:${PROPOSAL_REF}/topic-${index}`);
  }
}
