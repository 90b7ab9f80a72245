// What every pack of users' commits passes before it is stored, so that nothing of a refused one can be fetched.
import type { Oid } from '../../core/oid';
import { covers, type RepoPath } from '../../core/paths';
import type { Policy } from '../../core/policy/document';
import { refusal, RefusedError, type Refusal } from '../../core/refusal';
import { secretFound, tooLongToSearch } from '../../core/secrets';
import { findPoliciesAround } from '../../db/policy';
import { transactionOn } from '../../db/pool';
import { findAccepted, findAcceptedTips, hasPurged } from '../../db/secrets';
import type { Tx } from '../../db/sql';
import type { Screen } from '../../git/ingest';
import { MissingObjectError } from '../../git/object';
import { Quarantine } from '../../git/quarantine';
import type { Monorepo } from '../monorepo';
import { writeNews } from '../operations/news';
import { walkArrivals, type Offer } from './arrivals';
import { denyPurged } from './purged';
import { SecretScan } from './scan';

const NOT_WHOLE = refusal(
  'MISSING_OBJECTS',
  'The pushed history is not whole, so it cannot be searched for secrets.',
  'If your clone is shallow, complete it and push again: git fetch --unshallow',
);

type Search = (scan: SecretScan, signal: AbortSignal) => Promise<void>;

/** `db` holds off GC. */
export function screenFor(repo: Monorepo, db: Tx, offer: Offer): Screen {
  return async (objects) => {
    const [policies, wasPurged] = await Promise.all([findDenying(db, offer.path), hasPurged(db)]);
    const refused = wasPurged ? await denyPurged(repo, db, offer, objects) : undefined;
    if (refused) return refused;
    return denySecrets(repo, db, { ...offer, objects, policies }, async (scan, signal) => {
      const { commits, tags, contents, ends } = await walkArrivals(objects, offer.commands);
      for (const id of [...(await notAccepted(repo, db, offer.path, ends, signal)), ...commits.reverse()]) {
        signal.throwIfAborted();
        if (!scan.isFull) await scan.commit(id);
      }
      for (const id of tags) await scan.tag(id);
      for (const tagged of contents) await scan.content(tagged);
    });
  };
}

/** For the message of a tag that the server is asked to make, which comes in no pack. */
export async function screenMessage(
  repo: Monorepo,
  db: Tx,
  { commit, message, ...offer }: Omit<Offer, 'commands'> & { commit: Oid; message: string },
): Promise<Refusal | undefined> {
  const [objects, policies] = [await Quarantine.open(repo.store, '', []), await findDenying(db, offer.path)];
  return denySecrets(repo, db, { ...offer, objects, policies }, (scan) => scan.message(commit, Buffer.from(message)));
}

async function findDenying(db: Tx, path: RepoPath): Promise<Policy[]> {
  return (await findPoliciesAround(db, [path])).filter(
    (policy) => policy.document.denySecrets && (covers(policy.path, path) || covers(path, policy.path)),
  );
}

async function denySecrets(
  repo: Monorepo,
  db: Tx,
  { path, requester, objects, policies }: Omit<Offer, 'commands'> & { objects: Quarantine; policies: Policy[] },
  search: Search,
): Promise<Refusal | undefined> {
  if (policies.length === 0) return undefined;
  const { limits } = repo.settings;
  const signal = AbortSignal.timeout(Math.ceil(limits.scanSeconds * 1000));
  const scan = new SecretScan(objects, limits, path, policies, signal);
  try {
    await search(scan, signal);
  } catch (error) {
    if (error instanceof RefusedError) return error.refusal;
    if (error instanceof MissingObjectError) return NOT_WHOLE;
    if (!signal.aborted) throw error;
    if (scan.sightings.length === 0) return tooLongToSearch(limits.scanSeconds);
  }
  const [first, ...others] = scan.sightings;
  if (!first) return undefined;
  const data = { sightings: scan.sightings };
  await transactionOn(db, (tx) => writeNews(tx, { type: 'secret.refused', actor: requester, path, data }));
  return secretFound([first, ...others]);
}

/** A commit may be stored and still be new here: it may have come by another directory, or by a push that was refused. */
async function notAccepted(repo: Monorepo, db: Tx, path: RepoPath, stored: Oid[], signal: AbortSignal): Promise<Oid[]> {
  const accepted = new Set(stored.length > 0 ? await findAccepted(db, path, stored) : []);
  const unknown = stored.filter((id) => !accepted.has(id));
  if (unknown[0] === undefined) return [];
  const revisions = [...unknown, ...[...accepted, ...(await findAcceptedTips(db, path))].map((id) => `^${id}`)];
  const args = ['rev-list', '--reverse', '--ignore-missing', '--stdin'];
  const { exitCode, stdout } = await repo.store.tryGit(args, { signal }, revisions.join('\n'));
  signal.throwIfAborted();
  if (exitCode !== 0) throw new MissingObjectError(unknown[0], 'commit');
  return stdout.toString().split('\n').filter(Boolean);
}
