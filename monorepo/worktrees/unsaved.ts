import { fingerprint } from '../../core/ids';
import type { Oid } from '../../core/oid';
import { refusal, type Refusal } from '../../core/refusal';
import { shellWord, type ByteString } from '../../core/text';
import { someOf, type UseRequest } from '../../core/worktrees';
import type { Worktree, WorktreeTombstone } from '../../db/worktrees';
import { readNote } from '../../git/worktrees/pins';
import { SAVING, Surveyor, type Snapshot } from '../../git/worktrees/snapshot';
import { currentBranch, readDirt, unfinishedCommand } from '../../git/worktrees/state';
import { submodulesWithWork } from '../../git/worktrees/submodules';
import type { Found } from './entry';
import type { Turn } from './gate';
import { commitsOnlyIn, seeingServer } from './inspect';

type Archiving = Turn<UseRequest, Found>;

interface Files {
  modified: ByteString[];
  untracked: ByteString[];
  /** Empty if they are to be discarded. */
  ignored: ByteString[];
  nested: ByteString[];
  /** Only under `force`. */
  snapshot?: Snapshot;
}

/** All that would go with a worktree. */
export interface Work extends Files {
  head?: Oid;
  isOnBranch: boolean;
  branchTip?: Oid;
  mergeHead?: Oid;
  /** Those three, and refs that only this worktree has. */
  tips: Oid[];
  unfinished?: string;
}

export async function surveyWork(turn: Archiving): Promise<Work> {
  const { worktree, gitDir } = turn.site;
  const ref = `refs/heads/${worktree.branch}`;
  const own = gitDir && turn.git.inGitDir(gitDir);
  const [head, branchTip] = [await own?.commitAt('HEAD'), await turn.git.commitAt(ref)];
  const mergeHead = gitDir && readNote(`${gitDir.via}/MERGE_HEAD`) && (await own?.commitAt('MERGE_HEAD'));
  const ownRefs = (await own?.lines('rev-list', '--no-walk', '--glob=refs/worktree/*')) ?? [];
  return {
    ...(await surveyFiles(turn)),
    ...{ head, branchTip, mergeHead },
    isOnBranch: !own || (await currentBranch(own)) === ref,
    tips: [...new Set([head, branchTip, mergeHead, ...ownRefs].flatMap((id) => (id ? [id] : [])))],
    unfinished: gitDir && unfinishedCommand(gitDir),
  };
}

async function surveyFiles({ repo, git, pins, site, operation }: Archiving): Promise<Files> {
  const { commonDir, gitDir, workTree } = site;
  if (!gitDir || !workTree) return { modified: [], untracked: [], ignored: [], nested: [] };
  const inside = await git.inWorkTree({ gitDir, workTree });
  const { force, discardIgnored } = operation.request;
  return repo.store.withScratch(async (scratch) => {
    const checkout = { commonDir, gitDir, workTree };
    const surveyor = await Surveyor.of(inside, checkout, scratch);
    const { modified, conflicted, untracked, ignored } = await readDirt(inside);
    const keepsIgnored = !discardIgnored;
    const nested = [
      ...(await submodulesWithWork(inside, checkout, surveyor, { pins, scratch, withIgnored: keepsIgnored })),
      ...(await surveyor.nestedRepositories(Boolean(force) && keepsIgnored)),
    ];
    return {
      modified: [...modified, ...(await surveyor.hiddenChanges())],
      untracked,
      ignored: keepsIgnored ? ignored : [],
      nested,
      snapshot: force && nested.length === 0 ? await surveyor.snapshot(conflicted, keepsIgnored) : undefined,
    };
  });
}

export function digestOf(work: Work): string {
  return fingerprint(work);
}

/** Refuses if work would be lost. Under `force` it saves that work instead, and gives how to get it back. */
export async function secureWork(turn: Archiving, work: Work): Promise<WorktreeTombstone | Refusal> {
  const { worktree } = turn.site;
  if (work.nested.length > 0) {
    return refusal(
      'NESTED_REPOSITORY',
      `The worktree holds other repositories, whose work cannot be saved from here: ${someOf(work.nested)}.`,
      "Push or discard a submodule's commits, stashes and files, ignored ones too. Move any other repository out.",
      `Then: trunkline worktree archive ${worktree.id}`,
    );
  }
  const { git, tips } = await seeingServer(turn.repo, turn.git, worktree);
  // A stash is no safe place: it goes when it is popped.
  const elsewhere = [
    ...tips.values(),
    `--exclude=refs/heads/${worktree.branch}`,
    '--exclude=refs/stash',
    '--glob=refs/*',
  ];
  const commits = await commitsOnlyIn(turn.repo, git, work.tips, elsewhere, { landed: false });
  const refused = refuseLoss(worktree, work, commits);
  if (refused && !turn.operation.request.force) return refused;
  return { digest: digestOf(work), branchTip: work.branchTip, saved: refused && (await save(turn, work)) };
}

function refuseLoss({ id, directory }: Worktree, work: Work, commits: Oid[]): Refusal | undefined {
  const kinds = Object.entries({
    'modified files': work.modified,
    'untracked files': work.untracked,
    'commits that exist nowhere else': commits.map((commit) => commit.slice(0, 12)),
  }).flatMap(([kind, names]) => (names.length > 0 ? [`${kind} (${someOf(names)})`] : []));
  const force = `Or save everything under a ref, and archive: trunkline worktree archive ${id} --force`;
  const status = `git -C ${shellWord(directory)} status`;
  if (work.unfinished) {
    return refusal(
      'MERGE_IN_PROGRESS',
      `A ${work.unfinished} is in progress in ${directory}.`,
      `Finish it: ${status}`,
      force,
    );
  }
  if (kinds.length > 0) {
    const advice = `Commit the work, and land or merge it: trunkline worktree land ${id}`;
    return refusal('UNSAVED_WORK', `${directory} has ${kinds.join(' and ')}. Nothing was removed.`, advice, force);
  }
  if (work.ignored.length === 0) return undefined;
  return refusal(
    'IGNORED_FILES',
    `${directory} has ignored files (${someOf(work.ignored)}). Nothing was removed.`,
    `To delete them for good: trunkline worktree archive ${id} --discard-ignored`,
    force,
  );
}

/** Like a stash: the ref's tree is the files, and its first parent's is the index. That one's parents are the tips. */
async function save(turn: Archiving, work: Work): Promise<WorktreeTombstone['saved']> {
  const { id, family, directory, branch } = turn.site.worktree;
  const git = turn.git.with({ config: SAVING });
  const start = work.head ?? work.branchTip;
  const tree = start ? `${start}^{tree}` : await git.run('mktree');
  const { staged = tree, files = tree } = work.snapshot ?? {};
  const parents = work.tips.flatMap((tip) => ['-p', tip]);
  const index = await git.run('commit-tree', ...parents, '-m', `The index of worktree ${branch}`, staged);
  const commit = await git.run('commit-tree', '-p', index, '-m', `The files of worktree ${branch}`, files);
  const ref = `refs/trunkline/archive/${id}-${commit.slice(0, 8)}`;
  await git.run('update-ref', ref, commit);

  const [inFamily, inside] = [`git -C ${shellWord(family)}`, `git -C ${shellWord(directory)}`];
  const onto = work.isOnBranch && work.branchTip ? branch : (start ?? ref);
  const steps = [
    work.branchTip && `${inFamily} branch ${branch} ${work.branchTip}`,
    `${inFamily} worktree add ${shellWord(directory)} ${onto}`,
    `${inside} read-tree --reset -u ${ref}`,
    `${inside} read-tree ${ref}~`,
    work.mergeHead && `echo ${work.mergeHead} > "$(${inside} rev-parse --absolute-git-dir)/MERGE_HEAD"`,
  ];
  return { ref, restore: steps.filter(Boolean).join(' && ') };
}
