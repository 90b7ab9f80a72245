import { createInterface } from 'node:readline';
import type { Oid } from '../core/oid';
import { GitError, startGit } from './process';
import { withRefs } from './refs';
import type { ObjectStore } from './store';

export interface Damage {
  kind: 'missing' | 'damaged';
  /** Absent when git can only name a file, such as a pack whose checksum is wrong. */
  object?: Oid;
  /** Git's own words. */
  detail: string;
}

const MOST_REPORTED = 1000;
/** Formats were judged on the way in, where imports may keep old quirks. A broken link is also reported as missing. */
const NO_DAMAGE = /^(notice:|warning|error in \w+ \w{40}: [a-z]+[A-Z]\w*:|broken link from| +to )/;
const MISSING = /^missing \w+ (\w{40})|invalid sha1 pointer (\w{40})/;
const LOOSE_FILE = /\/([0-9a-f]{2})\/([0-9a-f]{38})\b/;
const OBJECT_ID = /(?<![\w-])[0-9a-f]{40}\b/;

/** Reads one line of `git fsck`. A file's name wins over an id, which may be the hash of what the file now holds. */
export function parseFsckLine(detail: string): Damage | undefined {
  if (NO_DAMAGE.test(detail)) return undefined;
  const missing = MISSING.exec(detail);
  if (missing) return { kind: 'missing', object: missing[1] ?? missing[2], detail };
  return { kind: 'damaged', object: LOOSE_FILE.exec(detail)?.slice(1).join('') ?? OBJECT_ID.exec(detail)?.[0], detail };
}

/** Has git hash every stored object, and follow every link from these tips. */
export function findDamage(store: ObjectStore, tips: Oid[], signal: AbortSignal): Promise<Damage[]> {
  const refs = tips.map((id) => ({ name: `refs/tips/${id}`, id }));
  return store.lanes.long.run(() =>
    withRefs(store, { head: 'refs/heads/main', refs }, async (repository) => {
      const { child, exited } = startGit(['fsck', '--full', '--no-dangling', '--no-progress'], {
        ...repository,
        signal,
      });
      const found = new Map<string, Damage>();
      const note = (line: string): void => {
        const damage = parseFsckLine(line);
        if (!damage || found.size >= MOST_REPORTED) return;
        // An object that cannot be read is called missing as well.
        const key = damage.object ?? line;
        if (found.get(key)?.kind !== 'damaged') found.set(key, damage);
      };
      for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', note);
      const result = await exited;
      if (result.exitCode < 0 || (result.exitCode >= 128 && found.size === 0)) throw new GitError('fsck', result);
      return [...found.values()];
    }),
  );
}
