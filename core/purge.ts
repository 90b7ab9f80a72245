import type { Oid } from './oid';
import { refusal, type Refusal } from './refusal';
import { shellWord, toBytes, type ByteString } from './text';

export const REMOVED = '***REMOVED***';
/** A shorter text would be found all over the place. */
export const SHORTEST_TEXT = 8;
export const LONGEST_TEXT = 64 * 1024;

/** An object's id as a word of its own. One inside a name or a path, as in `deploy-ID`, is part of that name. */
export const NAMED_ID = /(?<=^|[\s"'`(=^]|\.\.)[0-9a-f]{40}(?![\w/@+-]|\.\w)/g;

/** What a purge cannot reach. */
export const OUT_OF_REACH = [
  "clones, managed worktrees and runners' checkouts",
  'backups made until now',
  "what a mirror's host, or a receiver of events, has kept",
  "PostgreSQL's dead rows and its write-ahead log, until it reuses their room",
  "refusals that quoted a check's log, in Temporal's histories until their retention ends",
];

/** The text as it was meant, less what an editor or `echo` puts around it. */
export function tidyText(text: string): string {
  return text.trim().replaceAll('\r\n', '\n');
}

/** A text to remove, in each of the ways in which it may have been saved: with LF or CRLF, in UTF-8 or UTF-16. */
export class Leak {
  /** Each with what replaces it. A database's text is Unicode, and all else is bytes, so both kinds are here. */
  private readonly spellings: [string, string][];
  private readonly needles: Buffer[];
  private readonly inJson: string[];

  /** With no text it matches nothing. */
  constructor(text?: string) {
    const wide = (plain: string): ByteString => Buffer.from(plain, 'utf16le').toString('latin1');
    const forms = text === undefined ? [] : [...new Set([text, text.replaceAll('\n', '\r\n')])];
    const narrow = [...new Set([...forms.map(toBytes), ...forms])];
    // Less its last byte, which for ASCII is 0, UTF-16 reads the same in both byte orders.
    const cut = (form: string): ByteString => wide(form).replace(/\0$/, '');
    const widened = (form: string): [string, string] => [
      cut(form),
      cut(form) === wide(form) ? wide(REMOVED) : cut(REMOVED),
    ];
    this.spellings = [...narrow.map((form): [string, string] => [form, REMOVED]), ...forms.map(widened)];
    const asBytes = this.spellings.filter(([form]) => !/[^\0-\xff]/.test(form));
    this.needles = asBytes.map(([form]) => Buffer.from(form, 'latin1'));
    this.inJson = narrow.map((form) => JSON.stringify(form).slice(1, -1));
  }

  /** How far apart the first and the last byte of one occurrence can be. */
  get span(): number {
    return Math.max(0, ...this.needles.map(({ length }) => length));
  }

  isIn(bytes: Buffer): boolean {
    return this.needles.some((needle) => bytes.includes(needle));
  }

  isInJson(json: string): boolean {
    return this.inJson.some((form) => json.includes(form));
  }

  removeFrom(text: string): string {
    return this.spellings.reduce((rest, [form, mark]) => rest.replaceAll(form, mark), text);
  }

  /** It makes no string of them, since a file can be longer than any string. */
  removeFromBytes(bytes: Buffer): Buffer {
    return this.needles.reduce((rest, needle) => {
      const mark = Buffer.from(this.removeFrom(needle.toString('latin1')), 'latin1');
      const pieces: Buffer[] = [];
      let from = 0;
      for (let at; (at = rest.indexOf(needle, from)) >= 0; from = at + needle.length) {
        pieces.push(rest.subarray(from, at), mark);
      }
      return from === 0 ? rest : Buffer.concat([...pieces, rest.subarray(from)]);
    }, bytes);
  }

  /** Overwrites it in place, for a log whose readers count bytes. */
  blank(bytes: Buffer): void {
    for (const needle of this.needles) {
      const mark = REMOVED.padEnd(needle.length, '*').slice(0, needle.length);
      for (let at = 0; (at = bytes.indexOf(needle, at)) >= 0; at += needle.length) bytes.write(mark, at, 'latin1');
    }
  }
}

export function cannotPurge(place: string): Refusal {
  return refusal(
    'CANNOT_PURGE',
    `The text is part of ${place}, which a purge cannot change.`,
    'Check that the file holds the whole secret and nothing else. If a branch or a tag is named with it, delete that.',
  );
}

/** How a clone's own commits lie on history that was purged. */
export interface Stranded {
  ref: ByteString;
  tip: Oid;
  /** The newest purged commit that they build on, and the one that took its place. */
  base: { id: Oid; newId: Oid };
  /** Where they belong: that new commit, or a remote branch that has it. */
  onto: string;
  /** The remote branch that they have to follow as well, if any. */
  upstream?: string;
  hasOwnCommits: boolean;
  /** If they include a merge: every commit at which they end. */
  ends?: Oid[];
}

const PURGED = 'This push would bring back history that was purged.';

export function historyPurged({ ref, tip, base, onto, upstream, hasOwnCommits, ends }: Stranded): Refusal {
  if (ref.startsWith('refs/tags/')) {
    const advice = `Take the server's tags. One of your own belongs on ${base.newId} in place of ${base.id}.`;
    return refusal('HISTORY_PURGED', `${PURGED} ${advice}`, 'git fetch --force --tags origin');
  }
  const picks = ends && hasOwnCommits ? [`git cherry-pick --no-merges ${tip} ^${ends.join(' ^')}`] : [];
  return refusal(
    'HISTORY_PURGED',
    `${PURGED} These commands move your own work onto the new history.`,
    'git fetch --force --tags origin',
    ...(onto === base.newId ? [`git fetch origin ${onto}`] : []),
    ...(ends ? [`git reset --keep ${onto}`, ...picks] : [`git rebase --onto ${onto} ${base.id}`]),
    ...(upstream ? [`git rebase ${shellWord(upstream)}`] : []),
    `git push origin ${shellWord(`HEAD:${ref}`)}`,
  );
}

/** For a push whose own commits the server cannot tell from the rest. Git can, by the clone's reflog. */
export function builtOnPurged(ref: ByteString): Refusal {
  return refusal(
    'HISTORY_PURGED',
    'This push builds on history that was purged. These commands move your own work onto the new history.',
    'git pull --rebase',
    `git push origin ${shellWord(`HEAD:${ref}`)}`,
  );
}

export function objectPurged(id: Oid): Refusal {
  return refusal(
    'HISTORY_PURGED',
    `A new commit holds object ${id}, which was purged.`,
    `find the commit:    git log -t --find-object=${id}`,
    'then take it out:   git rebase -i',
  );
}

export const PURGED_MEANWHILE = refusal(
  'HISTORY_PURGED',
  'The history that this builds on was purged while it waited.',
  'Send it again, and the answer says what to do.',
);
