import type { Oid } from './oid';
import { covers, overlaps, type RepoPath } from './paths';
import { refusal, type Refusal } from './refusal';

export const ROLES = ['push', 'review', 'worktree', 'runner', 'admin'] as const;
export const TOKEN_KINDS = ['user', 'agent', 'service'] as const;
export const TOKEN_NAME = /^[A-Za-z0-9][\w.@-]{0,63}$/;
export const NAME_HELP = 'takes up to 64 letters, digits and . _ @ -';
export const GROUP_HELP = `${NAME_HELP}, with no @ in front`;

export type Role = (typeof ROLES)[number];

/** `read` is any token, or none with `auth.anonymousRead`; `token` is any token; a list is any one of those roles. */
export type Access = 'read' | 'token' | Role[];

/** Who is asking: a token, less its secret. A commit's author proves nothing. */
export interface Requester {
  name: string;
  kind: (typeof TOKEN_KINDS)[number];
  /** Where it may write. */
  paths: RepoPath[];
  /** Where it may read. They cover `paths`. */
  readPaths: RepoPath[];
  roles: Role[];
  /** A policy names one as `@payments`. */
  groups: string[];
}

export function hasRole(requester: Pick<Requester, 'roles'>, role: Role): boolean {
  return requester.roles.includes(role) || requester.roles.includes('admin');
}

export function inScope(requester: Requester, path: RepoPath): boolean {
  return requester.paths.some((scope) => covers(scope, path));
}

/** Refuses a requester that lacks the role or, when a path is given, may not use it there. */
export function deny(requester: Requester, role: Role, path?: RepoPath): Refusal | undefined {
  if (!hasRole(requester, role)) {
    return refusal(
      'ROLE_REQUIRED',
      `Token ${requester.name} lacks the ${role} role.`,
      `Ask an admin for one that has it: trunkline token create NAME --role ${role}`,
    );
  }
  return path === undefined || inScope(requester, path) ? undefined : outOfScope(requester, path);
}

/** A token for a directory further down may propose at `path` too, since its change can stay inside its own paths. */
export function denyProposer(requester: Requester, path: RepoPath): Refusal | undefined {
  const isNear = requester.paths.some((scope) => overlaps(scope, path));
  return isNear ? undefined : outOfScope(requester, path);
}

export function outOfScope(requester: Requester, path: string): Refusal {
  const reason = refusal(
    'OUT_OF_SCOPE',
    `Token ${requester.name} may not write to ${path}, only inside ${requester.paths.join(', ')}.`,
    'Work inside those paths, or ask an admin for a wider token: trunkline token create NAME --path PATH',
  );
  return { ...reason, reveals: [path, ...requester.paths] };
}

/** The hint for a change that is not allowed, in a commit whose successor undoes it. */
export const STAYS_IN_HISTORY = [
  'A later commit undoes it, but it would stay in history. Make your commits into one, and push again:',
  '  git reset --soft $(git merge-base HEAD origin/main) && git commit',
];

export function commitOutOfScope(requester: Requester, { commit, path }: { commit: Oid; path: string }): Refusal {
  const { message, reveals } = outOfScope(requester, path);
  return { ...refusal('OUT_OF_SCOPE', `${message} Commit ${commit} does.`, ...STAYS_IN_HISTORY), reveals };
}

export function tokenRevoked(name: string): Refusal {
  return refusal(
    'TOKEN_REVOKED',
    `Token ${name} has expired or was revoked.`,
    `If it has expired, an admin can renew it: trunkline token rotate ${name}`,
  );
}
