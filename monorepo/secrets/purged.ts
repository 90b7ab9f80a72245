// Keeps what was purged from coming back, and tells a clone from before the purge how to go on.
import type { Requester } from '../../core/access';
import { ZERO, type Oid } from '../../core/oid';
import { builtOnPurged, historyPurged, objectPurged } from '../../core/purge';
import { MAIN, type RefCommand } from '../../core/push';
import type { Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { findAccepted, findPurged, pagesOfPurged, type Purged } from '../../db/secrets';
import type { Db } from '../../db/sql';
import { readCommit } from '../../git/commit';
import type { Quarantine } from '../../git/quarantine';
import type { Monorepo } from '../monorepo';
import { walkArrivals, type Offer } from './arrivals';

const IDS_PER_QUERY = 5000;
const BRANCH = /^refs\/heads\//;

export async function denyPurged(
  repo: Monorepo,
  db: Db,
  offer: Offer,
  objects: Quarantine,
): Promise<Refusal | undefined> {
  // Git leaves out what the store has, and a purge that died may have left old commits there.
  const { ends } = await walkArrivals(objects, offer.commands);
  const ids = [...ends, ...offer.commands.map(({ newId }) => newId), ...objects.ids()];
  const purged: Purged[] = [];
  for (let at = 0; at < ids.length; at += IDS_PER_QUERY)
    purged.push(...(await findPurged(db, ids.slice(at, at + IDS_PER_QUERY))));
  const first = purged.find(({ type }) => type === 'blob') ?? purged[0];
  if (!first) return undefined;

  // GC takes the copy of a commit that no ref named. The clone has to mend such a commit itself.
  const commits = purged.filter(({ type }) => type === 'commit');
  const copies = await repo.store.info(commits.map(({ newId }) => newId));
  const bases = new Map(commits.filter((_, index) => copies[index]).map((commit) => [commit.id, commit]));
  for (const command of offer.commands) {
    const refused = await explain(db, offer, command, objects, bases);
    if (refused) return refused;
  }
  return objectPurged(first.id);
}

async function explain(
  db: Db,
  { path }: Offer,
  command: RefCommand,
  objects: Quarantine,
  bases: Map<Oid, Purged>,
): Promise<Refusal | undefined> {
  const { ref, oldId, newId: tip } = command;
  const { commits, ends, merges } = await walkArrivals(objects, [command], new Set(bases.keys()));
  const dated = [];
  for (const base of ends.flatMap((id) => bases.get(id) ?? [])) {
    dated.push({ base, seconds: (await readCommit(objects, base.id)).committer.seconds });
  }
  const base = dated.sort((a, b) => b.seconds - a.seconds)[0]?.base;
  if (!base) return undefined;
  const upstream = BRANCH.test(ref) && oldId !== ZERO ? ref.replace(BRANCH, 'origin/') : undefined;
  // Main may have it as part of a squash, and then must not get it again.
  const isOnMain = ref === MAIN && upstream !== undefined && (await findAccepted(db, path, [base.newId])).length > 0;
  const place = isOnMain ? { onto: upstream } : { onto: base.newId, upstream };
  return historyPurged({
    ref,
    tip,
    base,
    ...place,
    hasOwnCommits: commits.length > merges,
    ends: merges > 0 ? ends : undefined,
  });
}

/** A pack that leans on purged commits without holding them, as a shallow clone's does, is one that git finds broken. */
export async function explainBadPack(
  db: Db,
  refused: Refusal,
  { path, requester, commands, shallow }: Pick<Offer, 'path' | 'commands'> & { requester: Requester; shallow: Oid[] },
): Promise<Refusal> {
  if (refused.code !== 'BAD_PACK' && refused.code !== 'MISSING_OBJECTS') return refused;
  const copies = (await findPurged(db, [...shallow, ...commands.map(({ oldId }) => oldId)])).map(({ newId }) => newId);
  // A limited token must not learn that an id from another directory ever existed.
  const known = isLimited(requester) ? await findAccepted(db, path, copies) : copies;
  return known.length > 0 ? builtOnPurged(commands[0]?.ref ?? MAIN) : refused;
}

/** The purged objects that are still stored. */
export async function* findLeftBehind({ db, store }: Monorepo): AsyncGenerator<Purged> {
  for await (const page of pagesOfPurged(db)) {
    const stored = await store.info(page.map(({ id }) => id));
    yield* page.filter((_, index) => stored[index]);
  }
}
