import { subjectOf, type Commit, type StoredCommit } from '../commit';
import { fingerprint } from '../ids';
import type { Oid } from '../oid';
import type { ByteString } from '../text';

/** What tells whether one commit is a rewrite of another. */
export interface Sketch {
  id: Oid;
  changeIds: string[];
  /** Its author and author date, which an amend and a rebase both keep. */
  authored: string;
  subject: string;
  /** It was committed later than it was authored, so it has been rewritten at least once. */
  isRewritten: boolean;
  isMerge: boolean;
  /** The files that it changes. */
  files: ByteString[];
  /** It edits a file that the push's newer base does not have, so a rebase may have followed that to another name. */
  hasLostFile?: boolean;
}

/** One of the pusher's active proposals that has something in common with a push. */
export interface Relative {
  id: number;
  head: Oid;
  commits: Sketch[];
  stacked: boolean;
  parentId: number | null;
  /** It is rejected, or has an objection. */
  needsMending: boolean;
  /** It is in the queue for the first time, so the push that made it may not have returned yet. */
  isOnItsWay: boolean;
}

/** Gerrit's trailer, from the message's last paragraph, and jj's header. */
function changeIdsOf({ changeId, message }: Commit): string[] {
  const paragraphs = message.trim().split(/\n[ \t\r]*\n/);
  const trailers = paragraphs.length > 1 ? (paragraphs.at(-1) as string) : '';
  const trailer = [...trailers.matchAll(/^Change-Id:[ \t]*(\S+)[ \t]*$/gim)].at(-1)?.[1];
  return [changeId, trailer].filter((id): id is string => Boolean(id));
}

/** A push can have a thousand commits, each with a megabyte in one header. */
const LONGEST_KEPT = 1024;

export function sketchOf(commit: StoredCommit, files: ByteString[]): Sketch {
  const { id, author, committer, parents } = commit;
  return {
    id,
    changeIds: changeIdsOf(commit).map((text) => text.slice(0, LONGEST_KEPT)),
    authored: `${author.identity.slice(0, LONGEST_KEPT)} ${author.seconds}`,
    subject: subjectOf(commit),
    isRewritten: committer.seconds > author.seconds,
    isMerge: parents.length > 1,
    files,
  };
}

/** Keys for the database, of which a commit and its rewrite share at least one. */
export function stampsOf(commits: Sketch[]): string[] {
  const kept = commits.flatMap(({ changeIds, authored }) => [...changeIds, authored]);
  return [...new Set(kept)].map((text) => fingerprint(text).slice(0, 16));
}

const sharesChangeId = (old: Sketch, fresh: Sketch): boolean =>
  old.changeIds.some((id) => fresh.changeIds.includes(id));

function rewrites(fresh: Sketch, old: Sketch, { isOnItsWay }: Pick<Relative, 'isOnItsWay'>): boolean {
  if (old.changeIds.length > 0 && fresh.changeIds.length > 0) return sharesChangeId(old, fresh);
  // Clones that share a token and a name may well commit to one file in one second, and push at once.
  if (old.authored !== fresh.authored || (isOnItsWay && !fresh.isRewritten)) return false;
  if (old.hasLostFile && old.subject === fresh.subject) return true;
  const files = new Set(old.files);
  return fresh.files.some((file) => files.has(file)) || files.size + fresh.files.length === 0;
}

/** With no sign of a rewrite and another subject, it is as likely the work of another clone in the same second. */
export function amendsLanded(fresh: Sketch, landed: Sketch): boolean {
  return rewrites(fresh, landed, { isOnItsWay: fresh.subject !== landed.subject });
}

/** A script makes several commits in a second, so the better evidence is used up first. */
const EVIDENCE: ((old: Sketch, fresh: Sketch) => boolean)[] = [
  sharesChangeId,
  (old, fresh) => old.subject === fresh.subject,
  () => true,
];

export interface Pairing {
  /** For each old commit that has one, the pushed commit that is the same or is its rewrite. */
  counterparts: Map<Oid, Oid>;
  /** Two proposals, neither built on the other, whose commits the same pushed commit rewrites. */
  rivals?: [Relative, Relative];
}

/** Pairs pushed commits with the relatives' commits, one to one. With `exact`, a commit pairs only with itself. */
export function pairCommits(pushed: Sketch[], relatives: Relative[], exact = false): Pairing {
  const olds = relatives.flatMap((relative) => relative.commits.map((old) => ({ old, relative })));
  const pushedIds = new Set(pushed.map(({ id }) => id));
  const counterparts = new Map(olds.filter(({ old }) => pushedIds.has(old.id)).map(({ old }) => [old.id, old.id]));
  if (exact) return { counterparts };

  const unknown = pushed.filter(({ id }) => !counterparts.has(id));
  const takers = new Map<Sketch, Relative>();
  for (const holds of EVIDENCE) {
    for (const { old, relative } of olds) {
      if (counterparts.has(old.id)) continue;
      const fresh = unknown.find((one) => !takers.has(one) && rewrites(one, old, relative) && holds(old, one));
      if (!fresh) continue;
      takers.set(fresh, relative);
      counterparts.set(old.id, fresh.id);
    }
  }
  // A fix may leave a commit none of its files. Under one that is paired, the same date and subject are enough.
  for (const { old, relative } of olds.toReversed()) {
    const isUnder = [...takers.values()].some(({ parentId }) => parentId === relative.id);
    if (!isUnder || counterparts.has(old.id) || old.changeIds.length > 0) continue;
    const fresh = unknown.find(
      (one) => !takers.has(one) && one.authored === old.authored && one.subject === old.subject,
    );
    if (!fresh) continue;
    takers.set(fresh, relative);
    counterparts.set(old.id, fresh.id);
  }
  for (const { old, relative } of olds.filter((one) => !counterparts.has(one.old.id))) {
    for (const [fresh, taker] of takers) {
      if (rewrites(fresh, old, relative) && !areInLine(taker, relative, relatives)) {
        return { counterparts, rivals: [taker, relative] };
      }
    }
  }
  return { counterparts };
}

/** Whether they are the same proposal, or one is built on the other. */
function areInLine(one: Relative, other: Relative, relatives: Relative[]): boolean {
  const buildsOn = (upper: Relative, lower: Relative): boolean => {
    let step: Relative | undefined = upper;
    for (let depth = 0; step && step !== lower && depth < relatives.length; depth++) {
      const parentId: number | null = step.parentId;
      step = relatives.find(({ id }) => id === parentId);
    }
    return step === lower || upper.commits.some(({ id }) => id === lower.head);
  };
  return buildsOn(one, other) || buildsOn(other, one);
}
