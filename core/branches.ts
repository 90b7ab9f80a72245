import { deny, hasRole, inScope, type Requester } from './access';
import { BRANCHES, isRefName } from './mounts';
import type { Oid } from './oid';
import type { RepoPath } from './paths';
import { Automaton } from './policy/automaton';
import type { Policy } from './policy/document';
import { compileGlob } from './policy/glob';
import { entriesFor } from './policy/people';
import { overLimit, refusal, type Refusal } from './refusal';
import { fromBytes, oneLine, printable, shellWord, toBytes, type ByteString } from './text';

/** A directory's branch other than main. */
export interface Branch {
  id: number;
  path: RepoPath;
  ref: ByteString;
  name: string;
  commit: Oid;
  /** Who first pushed it. */
  owner: string;
  isProtected: boolean;
  /** For a protected one: the root commit where it began. */
  startRoot: Oid | null;
  createdAt: Date;
  updatedAt: Date;
}

export const refOfBranch = (name: string): ByteString => BRANCHES + toBytes(name);
export const nameOfBranch = (ref: ByteString): string => fromBytes(ref.slice(BRANCHES.length));

/** Where a proposal lands, for a message. */
export const placeOf = (path: string, branch?: string | null): string => (branch ? `${branch} of ${path}` : path);

/** What the policies at and above a directory say of its branches. */
export class BranchRules {
  readonly areOn: boolean;
  private readonly patterns: Automaton;

  constructor(private readonly policies: Policy[]) {
    this.areOn = policies.some(({ document }) => document.branches);
    const globs = policies.flatMap(({ document }) => document.branches?.protected ?? []);
    this.patterns = new Automaton(globs.map((glob) => compileGlob(glob, 0, { covering: false })));
  }

  protects(name: string): boolean {
    return this.patterns.read(this.patterns.start, toBytes(name)).matched.length > 0;
  }

  /** An admin or an integrator makes a protected branch. */
  denyCut(requester: Requester, path: RepoPath, name: string): Refusal | undefined {
    const integrators = this.policies.flatMap(({ document }) => document.integrators ?? []);
    if (hasRole(requester, 'admin') || entriesFor(requester).some((entry) => integrators.includes(entry))) {
      return deny(requester, 'push', path);
    }
    return refusal(
      'BRANCH_PROTECTED',
      `${name} would be a protected branch, and only an admin or an integrator of ${path} makes one.`,
      `Ask one of them, or choose another name. To see the rules: trunkline policy show ${shellWord(path)}`,
    );
  }
}

/** A clone keeps a ref in a file, and must be able to add `.lock` to its name. */
export const LONGEST_REF_NAME_BYTES = 250;
/** In a clone, these would be taken for main, for another kind of ref, for a commit or for an option. */
const MISLEADING =
  /^(-|(@|([A-Z]+_)*HEAD|[0-9a-f]{40}|import\/main)$|([Mm][Aa][Ii][Nn]|origin|refs|heads|remotes|tags|for|proposals)(\/|$))/;

export function refuseBranchName(ref: ByteString): Refusal | undefined {
  const name = nameOfBranch(ref);
  if (name === 'master' || MISLEADING.test(name)) {
    return refusal(
      'BRANCH_REFUSED',
      `A branch named ${printable(toBytes(name))} would be mistaken for main, or hide another ref.`,
      'to land it:     git push origin HEAD:refs/for/main',
      'or to park it:  git push origin HEAD:refs/heads/ANOTHER-NAME',
    );
  }
  const isText = refOfBranch(name) === ref && !/\p{Cc}/u.test(name);
  if (isText && isRefName(ref) && Buffer.byteLength(name) <= LONGEST_REF_NAME_BYTES) return undefined;
  const message = `A branch's name is printable UTF-8, of up to ${LONGEST_REF_NAME_BYTES} bytes, that Git allows.`;
  return refusal('INVALID_REF', message, 'Choose another name.');
}

/** Only its owner or an admin drops commits from an ordinary branch, by force or by deleting it. */
export function denyRewrite(requester: Requester, { path, name, owner }: Branch): Refusal | undefined {
  if (requester.name === owner || (hasRole(requester, 'admin') && inScope(requester, path))) return undefined;
  return refusal(
    'NOT_OWNER',
    `The branch ${name} belongs to ${owner}. Others may add commits to it, but not force or delete it.`,
    `Build on it: git pull --rebase origin ${shellWord(name)}`,
  );
}

export function neverRewritten({ path, name }: Branch): Refusal {
  return refusal(
    'BRANCH_PROTECTED',
    `${name} is a protected branch, and no push forces or deletes it.`,
    `propose a change:        git push origin HEAD:${shellWord(`refs/for/${name}`)}`,
    `an admin can delete it:  trunkline branch delete ${shellWord(name)} --path ${shellWord(path)}`,
  );
}

export function noProtectedBranch(path: RepoPath, name: string): Refusal {
  return refusal(
    'BRANCH_REFUSED',
    `Proposals are for main or a protected branch, and ${path} has no protected branch ${oneLine(name)}.`,
    `To see its branches: trunkline branch list --path ${shellWord(path)}`,
  );
}

export function tooManyBranches(path: RepoPath, limit: number): Refusal {
  const hint = `Delete some that are done with: trunkline branch list --path ${shellWord(path)}`;
  return overLimit('TOO_MANY_BRANCHES', `${path} would have too many branches`, 'branches', limit, hint);
}

/** It names the commit, since the pusher's clone may have no branch of that name. */
export function parkedNotes(name: string, commit: Oid): string[] {
  return [
    `The branch ${name} is stored. Nothing has landed, and main has not moved.`,
    `  to land it:  git push origin ${commit.slice(0, 12)}:refs/for/main`,
  ];
}

/** Advice on proposals is worded for main. This words it for the protected branch that one is for, if any. */
export function forBranch(branch: string | null | undefined, text: string): string {
  if (!branch) return text;
  return text
    .replace(/(?<=refs\/for\/|origin[ /])main\b(?![-.]\w)/g, () => shellWord(branch))
    .replace(/(?<=conflicts with )main(?= in)|\bmain(?= has not moved| had this commit)/g, () => branch);
}

export function refusalForBranch(branch: string | null | undefined, reason: Refusal): Refusal {
  return { ...reason, message: forBranch(branch, reason.message), hint: forBranch(branch, reason.hint) };
}
