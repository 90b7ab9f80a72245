import type { Oid } from './oid';
import type { RepoPath } from './paths';
import { overLimit, refusal, type Refusal } from './refusal';

/** One file or message to search. A credential that an earlier version holds too is not new. */
export interface Search {
  name: string;
  content: Uint8Array;
  earlier: Uint8Array[];
}

/** Where a credential is, and never what it is. */
export interface Credential {
  /** secretlint's rule and message, such as `github/GITHUB_TOKEN`. */
  kind: string;
  line: number;
}

export interface Sighting extends Credential {
  /** The commit that adds it, or the annotated tag, or the tree or blob that is tagged. */
  commit: Oid;
  /** From the root. Null for a message. */
  file: string | null;
  /** The directory whose policy denies it. */
  policy: RepoPath;
}

/** A search stops once it has this many. */
export const MOST_SIGHTINGS = 10;

export function secretFound(sightings: [Sighting, ...Sighting[]]): Refusal {
  const describe = ({ file, line, kind, commit }: Sighting): string =>
    `${file === null ? `line ${line} of the message` : `${file}:${line}`} in ${commit.slice(0, 12)} (${kind})`;
  const [first, ...others] = sightings;
  return refusal(
    'SECRET_FOUND',
    `The policy of ${first.policy} denies secrets, and there is one at ${describe(first)}.`,
    ...others.map((other) => `and at ${describe(other)}`),
    'Take it out of the commit that adds it, since a later commit would leave it in history: git rebase -i',
    'If it is no real secret, an admin can list its file under secretsAllowed.',
  );
}

export function tooLargeToSearch(file: string, limit: number): Refusal {
  const hint = 'Keep it in Git LFS, or have an admin list it under secretsAllowed.';
  return overLimit('SECRET_SCAN_LIMIT', `${file} has too many bytes to search for secrets`, 'scanBytes', limit, hint);
}

export function tooLongToSearch(limit: number): Refusal {
  const hint = 'Push fewer commits at a time.';
  return overLimit('SECRET_SCAN_LIMIT', 'The search for secrets took too many seconds', 'scanSeconds', limit, hint);
}
