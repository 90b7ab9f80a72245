// What every pack of users' commits passes before it is stored, so that nothing of a refused one can be fetched.
import { ZERO, type Oid } from '../../core/oid';
import { covers, type RepoPath } from '../../core/paths';
import type { Policy } from '../../core/policy/document';
import type { RefCommand } from '../../core/push';
import { refusal, RefusedError, type Refusal } from '../../core/refusal';
import { secretFound, tooLongToSearch } from '../../core/secrets';
import { findPoliciesAround } from '../../db/policy';
import { transactionOn } from '../../db/pool';
import { findAccepted, findAcceptedTips } from '../../db/secrets';
import type { Tx } from '../../db/sql';
import { parseCommit } from '../../git/commit';
import type { Screen } from '../../git/ingest';
import { MissingObjectError, targetOfTag } from '../../git/object';
import type { Quarantine } from '../../git/quarantine';
import { breathe } from '../../runtime/breathe';
import type { Monorepo } from '../monorepo';
import { writeNews } from '../operations/news';
import { SecretScan } from './scan';

/** Who offers which commits to which directory. */
export interface Offer {
  path: RepoPath;
  requester: string;
  commands: Pick<RefCommand, 'ref' | 'newId'>[];
}

const NOT_WHOLE = refusal(
  'MISSING_OBJECTS',
  'The pushed history is not whole, so it cannot be searched for secrets.',
  'If your clone is shallow, complete it and push again: git fetch --unshallow',
);

/** `db` holds off GC. */
export function screenFor(repo: Monorepo, db: Tx, offer: Offer): Screen {
  return async (objects) => {
    const { path } = offer;
    const policies = (await findPoliciesAround(db, [path])).filter(
      (policy) => policy.document.denySecrets && (covers(policy.path, path) || covers(path, policy.path)),
    );
    return policies.length > 0 ? denySecrets(repo, db, offer, objects, policies) : undefined;
  };
}

async function denySecrets(
  repo: Monorepo,
  db: Tx,
  offer: Offer,
  objects: Quarantine,
  policies: Policy[],
): Promise<Refusal | undefined> {
  const { path, requester } = offer;
  const { limits } = repo.settings;
  const signal = AbortSignal.timeout(Math.ceil(limits.scanSeconds * 1000));
  const scan = new SecretScan(objects, limits, path, policies, signal);
  try {
    const { commits, tags, stored } = await walkArrivals(objects, offer, signal);
    for (const id of [...(await notAccepted(repo, db, path, stored, signal)), ...commits.reverse()]) {
      signal.throwIfAborted();
      if (!scan.isFull) await scan.commit(id);
    }
    for (const id of tags) await scan.tag(id);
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

/** The commits and tags that lead from the offered ids through the pack, and the stored commits at which they leave it. */
async function walkArrivals(
  objects: Quarantine,
  { commands }: Offer,
  signal: AbortSignal,
): Promise<Record<'commits' | 'tags' | 'stored', Oid[]>> {
  const [commits, tags, stored]: [Oid[], Oid[], Oid[]] = [[], [], []];
  const reached = new Set(commands.map(({ newId }) => newId).filter((id) => id !== ZERO));
  for (const id of reached) {
    await breathe();
    signal.throwIfAborted();
    // What is missing or is no commit is refused later, with a better reason.
    const type = (await objects.info(id))?.type;
    const object = (type === 'tag' || (type === 'commit' && objects.has(id))) && (await objects.read(id));
    if (!object) {
      if (type === 'commit') stored.push(id);
      continue;
    }
    (type === 'tag' ? tags : commits).push(id);
    for (const next of type === 'tag' ? [targetOfTag(object.body)] : parseCommit(object.body).parents)
      reached.add(next);
  }
  return { commits, tags, stored };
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
