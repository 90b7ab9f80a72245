import { ZERO, type Oid } from './oid';
import { namesOf, ROOT, type RepoPath } from './paths';
import { overLimit, refusal, type Refusal } from './refusal';
import { oneLine, printable, shellWord, type ByteString } from './text';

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

const TURN_ON =
  'An admin can turn on branches and pushed tags, with `branches: {}` in a policy: trunkline policy set --help';
const TAG_REFUSED = refusal(
  'TAG_REFUSED',
  'Tags are not pushed.',
  'Make one on the server: trunkline tag create NAME',
  TURN_ON,
);
const isTag = (ref: ByteString): boolean => ref.startsWith('refs/tags/');

export function importAdvice(path: RepoPath): string {
  return `To bring in existing history whole: trunkline import . --at ${shellWord(path)}`;
}

/** Where a push that is meant to land goes. The root takes only proposals. */
const landingRef = (atRoot: boolean): string => (atRoot ? 'HEAD:refs/for/main' : 'HEAD:main');

/** A push to main, or of a proposal, moves one ref and deletes none. */
export function soleCommand(path: RepoPath, commands: RefCommand[]): RefCommand | Refusal {
  const [command] = commands;
  if (commands.length > 1 && commands.every(({ ref }) => isTag(ref))) return TAG_REFUSED;
  if (!command || commands.length > 1) {
    const advice = `git push --no-follow-tags origin ${landingRef(path === ROOT)}`;
    return refusal('MULTIPLE_REFS', 'A push moves one ref at a time.', advice);
  }
  if (command.newId === ZERO) {
    return refusal(
      'DELETE_REFUSED',
      `${printable(command.ref)} cannot be deleted.`,
      'To remove a directory, clone its parent, then: ' +
        `git rm -r NAME && git commit && git push origin ${landingRef(namesOf(path).length <= 1)}`,
    );
  }
  return command;
}

export function unknownRef(path: RepoPath, ref: ByteString): Refusal {
  if (isTag(ref)) return TAG_REFUSED;
  return refusal(
    'BRANCH_REFUSED',
    `A directory has one branch, main, and ${printable(ref)} is not it.`,
    `land it:          git push origin ${landingRef(path === ROOT)}`,
    `or keep a draft:  ${PROPOSE} -o draft`,
    ...(ref.startsWith('refs/heads/') ? [TURN_ON] : []),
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

/** What `git push -o` can ask for. */
export interface PushOptions {
  draft?: true | 'keep';
  stack?: true;
  new?: true;
  wait?: true;
  proposal?: number;
  fence?: number;
  merge?: true;
}

const USAGE: Record<keyof PushOptions, string> = {
  draft: 'draft[=keep]',
  stack: 'stack',
  new: 'new',
  wait: 'wait',
  proposal: 'proposal=<id>',
  fence: 'fence=<token>',
  merge: 'merge',
};

const OPTION = /^(?:(draft|wait|stack|new|merge)|(proposal|fence|draft)=((?<=draft=)keep|(?<!draft=)\d{1,15}))$/;

/** An option that would be ignored is refused: whoever mistypes `draft` must not find the change landed. */
export function parsePushOptions(given: string[], allowed: (keyof PushOptions)[]): PushOptions | Refusal {
  const options: PushOptions = {};
  for (const option of given) {
    // A clone's push.pushOption sends `stack` with every push, even one that proposes nothing.
    if (option === 'stack' && !allowed.includes(option)) continue;
    const [, flag, key, value] = OPTION.exec(option) ?? [];
    const name = allowed.find((candidate) => candidate === (flag ?? key));
    if (!name) {
      return refusal(
        'INVALID_OPTION',
        `This push cannot take the option "${oneLine(option).slice(0, 100)}".`,
        `It takes: ${allowed.map((candidate) => USAGE[candidate]).join(', ') || 'no options'}`,
      );
    }
    Object.assign(options, { [name]: flag ? true : value === 'keep' ? value : Number(value) });
  }
  return options;
}

/**
 * How many directories a symlink's target climbs before it descends; Infinity if it can lead anywhere.
 * A `..` after a name counts as anywhere, since that name may be, or later become, a link to a higher directory.
 */
export function climbOf(target: ByteString): number {
  if (/^([/\\]|[A-Za-z]:[/\\])/.test(target)) return Infinity;
  const steps = target.split(/[/\\\0]/).filter((step) => step !== '' && step !== '.');
  const climb = steps.lastIndexOf('..') + 1;
  return steps.slice(0, climb).every((step) => step === '..') ? climb : Infinity;
}
