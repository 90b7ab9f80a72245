import { isOid } from '../../core/oid';
import { commitsOfDoneOperations } from '../../db/storage';
import { takeSnapshot, type Snapshot } from '../../db/verify';
import { findDamage, type Damage } from '../../git/fsck';
import type { Monorepo } from '../monorepo';
import type { Finding } from './finding';
import { checkReflogs } from './reflogs';
import { checkRows } from './rows';

export interface Verification {
  ok: boolean;
  problems: Finding[];
  checked: { views: number; tombstones: number; refs: number };
}

const MOST_PROBLEMS = 1000;

/**
 * Checks the monorepo as it stood at one moment. It takes no lock and changes nothing, so pushes go on.
 * A repack can move an object from under the check, so only what a second pass also finds is reported.
 */
export async function verify(repo: Monorepo, signal: AbortSignal): Promise<Verification> {
  const first = await onePass(repo, signal);
  if (first.ok) return first;
  const key = ({ code, path, object, message }: Finding): string => [code, path ?? object ?? message].join(' ');
  const suspects = new Set(first.problems.map(key));
  const second = await onePass(repo, signal);
  const problems = second.problems.filter((problem) => suspects.has(key(problem))).slice(0, MOST_PROBLEMS);
  return { ...second, ok: problems.length === 0, problems };
}

async function onePass(repo: Monorepo, signal: AbortSignal): Promise<Verification> {
  const snapshot = await takeSnapshot(repo.db);
  const damage = await findDamage(repo.store, await tipsOf(repo, snapshot), signal);
  // The other checks read commits and trees, and mean nothing until those can be trusted.
  const problems =
    damage.length > 0
      ? damage.map(describe)
      : [...(await checkRows(repo.store, snapshot)), ...(await checkReflogs(repo, snapshot, signal))];
  const { views, tombstones, refs } = snapshot;
  const checked = { views: views.length, tombstones: tombstones.length, refs: refs.length };
  return { ok: problems.length === 0, problems, checked };
}

/** What the rows name, and the commits of done operations, which stay retrievable (I4). */
async function tipsOf({ db }: Monorepo, { views, tombstones, refs }: Snapshot): Promise<string[]> {
  const tips = new Set([...[...views, ...tombstones].map(({ commit }) => commit), ...refs.map(({ id }) => id)]);
  for await (const page of commitsOfDoneOperations(db)) for (const id of page) tips.add(id);
  return [...tips].filter(isOid);
}

function describe({ kind, object, detail }: Damage): Finding {
  if (!object) return { code: 'STORE_DAMAGED', message: `Git says: ${detail}` };
  const code = kind === 'missing' ? 'OBJECT_MISSING' : 'OBJECT_DAMAGED';
  return { code, object, message: `Object ${object} is ${kind}. Git says: ${detail}` };
}
