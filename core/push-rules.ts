import { ZERO, type Oid } from './oid';
import { ROOT, type RepoPath } from './paths';
import { overLimit, refusal, type Refusal } from './refusal';
import { printable, shellWord, type ByteString } from './text';

export const MAIN = 'refs/heads/main';
export const IMPORT_REF = 'refs/import/main';

/** One line of a push: move this ref from one id to another. */
export interface RefCommand {
  oldId: Oid;
  newId: Oid;
  ref: ByteString;
}

const PROPOSE = 'git push origin HEAD:refs/for/main';
export const LET_SERVER_MERGE = `or let the server merge:  ${PROPOSE}`;
export const REBASE_AND_PUSH = 'rebase and push again:    git pull --rebase && git push';

const TAG_REFUSED = refusal('TAG_REFUSED', 'Tags are not pushed.', 'Make one on the server: trunkline tag create NAME');
const isTag = (ref: ByteString): boolean => ref.startsWith('refs/tags/');

export function importAdvice(path: RepoPath): string {
  return `To bring in existing history whole: trunkline import . --at ${shellWord(path)}`;
}

/** Outside mounted repositories a push moves one ref, and deletes none. */
export function soleCommand(commands: RefCommand[]): RefCommand | Refusal {
  const [command] = commands;
  if (commands.length > 1 && commands.every(({ ref }) => isTag(ref))) return TAG_REFUSED;
  if (!command || commands.length > 1) {
    return refusal('MULTIPLE_REFS', 'A push moves one ref at a time.', 'git push --no-follow-tags origin HEAD:main');
  }
  if (command.newId === ZERO) {
    return refusal(
      'DELETE_REFUSED',
      `${printable(command.ref)} cannot be deleted.`,
      'To remove a directory, clone its parent, then: git rm -r NAME && git commit && git push',
    );
  }
  return command;
}

export function unknownRef(ref: ByteString): Refusal {
  if (isTag(ref)) return TAG_REFUSED;
  return refusal(
    'BRANCH_REFUSED',
    `A directory has one branch, main, and ${printable(ref)} is not it.`,
    'land it:          git push origin HEAD:main',
    `or keep a draft:  ${PROPOSE} -o draft`,
  );
}

export function rootPush(path: RepoPath): Refusal | undefined {
  if (path !== ROOT) return undefined;
  return refusal('ROOT_PUSH', 'Nothing is pushed directly to main at /.', `Let the server merge it: ${PROPOSE}`);
}

export function mergeCommit(path: RepoPath, oldId: Oid, merge: Oid): Refusal {
  return refusal(
    'MERGE_COMMIT',
    `A direct push cannot hold a merge commit, and ${merge} is one.`,
    ...(oldId === ZERO ? [importAdvice(path)] : [REBASE_AND_PUSH]),
    LET_SERVER_MERGE,
  );
}

export function notFastForward(path: RepoPath): Refusal {
  return refusal(
    'NOT_FAST_FORWARD',
    `The pushed commit does not descend from the tip of ${path}, and history is never rewritten.`,
    REBASE_AND_PUSH,
    LET_SERVER_MERGE,
  );
}

export function tooManyCommits(path: RepoPath, oldId: Oid, limit: number): Refusal {
  return overLimit(
    'TOO_MANY_COMMITS',
    'The push has too many commits',
    'pushCommits',
    limit,
    oldId === ZERO ? importAdvice(path) : 'squash them first:        git rebase -i origin/main',
    LET_SERVER_MERGE,
  );
}

export function staleBase(path: RepoPath): Refusal {
  return refusal(
    'STALE_BASE',
    `${path} has moved since you fetched.`,
    REBASE_AND_PUSH,
    LET_SERVER_MERGE,
    'or drop your local work:  git fetch && git reset --hard origin/main',
  );
}

/** Stock git declines the next push by itself, without asking the server, so this has to come with the success. */
export function squashAdvice(path: RepoPath, oldId: Oid, count: number, squash: Oid): string[] {
  return [
    `Your ${count} commits landed as one, ${squash}. Before you push again:`,
    '  to keep later work:                    git pull --rebase',
    '  or, discarding any work not pushed:    git fetch && git reset --hard origin/main',
    ...(oldId === ZERO ? [importAdvice(path)] : []),
  ];
}
