import type { StoredCommit } from '../../core/commit';
import { movedPath, reversed, type Move } from '../../core/moves';
import type { Oid } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import { importedAt } from '../../core/provenance';
import { isAtOrBelow, joinNames } from '../../core/reads';
import { toBytes, type ByteString } from '../../core/text';
import { findMoveOf } from '../../db/moves/redirects';
import { readCommit } from '../../git/commit';
import type { Monorepo } from '../monorepo';
import type { Place } from './revision';

/** A commit of a log, and the cursor of a page that would begin with it. */
export interface Logged {
  commit: StoredCommit;
  cursor: string;
}

/** The path that a place had before a move. Undefined if the move did not bring it there, within this commit's directory. */
function before(move: Move, { directory, names }: Place): ByteString[] | undefined {
  if (!isAtOrBelow(namesOf(move.to), [...directory, ...names])) return undefined;
  const inBytes = { from: toBytes(move.from) as RepoPath, to: toBytes(move.to) as RepoPath };
  const old = movedPath(reversed(inBytes), joinNames([...directory, ...names]) as RepoPath)
    .split('/')
    .slice(1);
  return isAtOrBelow(directory, old) ? old.slice(directory.length) : undefined;
}

/**
 * The first-parent commits that changed a place, up to `most`. It goes on into the history that an import brought, and
 * at the old path before a move. `passed` are the moves' commits that earlier pages went through.
 */
export async function* walkLog(
  repo: Monorepo,
  start: Place,
  passed: Oid[],
  most: number,
  signal: AbortSignal,
): AsyncGenerator<Logged> {
  const { db, store } = repo;
  let place: Place | undefined = start;
  const moves = [...passed];
  for (const id of passed) {
    const move = await findMoveOf(db, id);
    place = { ...place, names: (move && before(move, place)) ?? place.names };
  }
  for (let left = most; place && left > 0;) {
    const here: Place = place;
    const path = here.names.join('/');
    // Standard input, unlike an argument, can carry bytes that are not UTF-8.
    const input = Buffer.from(`${here.commit}\n${path && `--\n${path}\n`}`, 'latin1');
    const args = ['rev-list', '--first-parent', `--max-count=${left}`, '--stdin'];
    place = undefined;
    for (const id of (await store.git(args, { signal }, input)).toString().split('\n').filter(Boolean)) {
      const commit = await readCommit(store, id);
      const [first, second] = commit.parents;
      left--;
      yield { commit, cursor: [id, ...moves].join('-') };
      const imported = importedAt(commit);
      const isWhole =
        imported && !imported.isMerged && isAtOrBelow(namesOf(imported.path), [...here.directory, ...here.names]);
      if (isWhole && second) place = { ...here, commit: second };
      const move = commit.message.includes('\nMono-Moved-From: ') ? await findMoveOf(db, id) : undefined;
      const names = move && before(move, here);
      if (names && first && moves.push(id)) place = { ...here, commit: first, names };
      if (place) break;
    }
  }
}
