import { deny, type Requester } from '../../core/access';
import { LONGEST_REF_NAME_BYTES, type BranchRules } from '../../core/branches';
import { isRefName } from '../../core/mounts';
import type { Oid } from '../../core/oid';
import { isBelow, type RepoPath } from '../../core/paths';
import { SERVER_EMAIL } from '../../core/provenance';
import { refusal, type Refusal } from '../../core/refusal';
import { fromBytes, oneLine, shellWord, toBytes } from '../../core/text';
import { findProtected } from '../../db/branches';
import { holdingOffGc, takeWriteLock } from '../../db/locks';
import { transaction, transactionOn } from '../../db/pool';
import { findRefInTheWay, setRef, takeRef, type StoredRef } from '../../db/refs';
import type { Db, Tx } from '../../db/sql';
import { Drafts, readBody, type ObjectReader } from '../../git/object';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { writeNews } from '../operations/news';
import { findBranchRules } from '../policy/branches';
import { isCommit } from '../reads/revision';
import { screenMessage } from '../secrets/screen';
import { openView } from '../views/open';
import { refuseOldPath } from '../views/redirects';
import { landedTips } from '../views/refs';

export const TAG_PREFIX = 'refs/tags/';

export interface Tag {
  path: RepoPath;
  name: string;
  /** The tag object, or for a lightweight tag the commit. */
  id: Oid;
  commit: Oid;
  annotated: boolean;
  tagger?: string;
  message?: string;
}

export async function describeTag(
  objects: ObjectReader,
  path: RepoPath,
  { name, id, peeled }: StoredRef,
): Promise<Tag> {
  const tag = {
    path,
    name: fromBytes(name.slice(TAG_PREFIX.length)),
    id,
    commit: peeled ?? id,
    annotated: Boolean(peeled),
  };
  if (!peeled) return tag;
  const [headers = '', ...paragraphs] = (await readBody(objects, id, 'tag')).toString().split('\n\n');
  return { ...tag, tagger: /^tagger (.*>)/m.exec(headers)?.[1], message: paragraphs.join('\n\n').trimEnd() };
}

export interface TagName {
  path: RepoPath;
  name: string;
}

export interface NewTag extends TagName {
  /** The directory's tip, unless given. */
  commit?: Oid;
  /** Makes it an annotated tag. */
  message?: string;
}

/** Git prefers a tag to a branch, so these would change what `main` or `origin/main` means in every clone. */
const MISLEADING = /^(-|(main|@|([A-Z]+_)*HEAD|[0-9a-f]{40})$|(origin|refs|heads|remotes)(\/|$))/;

/** Asking again for a tag that is there, as it is, succeeds and changes nothing. */
export async function createTag(
  repo: Monorepo,
  requester: Requester,
  wanted: NewTag,
): Promise<{ tag: Tag; isNew: boolean } | Refusal> {
  const { path, name } = wanted;
  const refused =
    refuseChange(repo, requester, path) ??
    refuseName(name) ??
    (await refuseOldPath(repo, requester, path)) ??
    (await refuseHiding(repo.db, await findBranchRules(repo.db, path), path, [name]));
  if (refused) return refused;
  const view = await openView(repo, path);
  if (!view)
    return refusal('NOT_FOUND', `There is no directory ${path}.`, 'Push to it first, or choose another --path.');
  const commit = wanted.commit ?? view.commit;
  // This waits for a git process, which a push holds while it waits for the GC lock. So it comes before that lock.
  if (await findUnlanded(repo, path, [commit])) return notLanded(path, commit);
  return holdingOffGc(repo.uploadDb, async (db) => {
    if (!(await isCommit(repo, commit))) return notLanded(path, commit);
    const { message } = wanted;
    const secret = message && (await screenMessage(repo, db, { path, requester: requester.name, commit, message }));
    if (secret) return secret;
    const ref = await storeTag(repo, requester, { ...wanted, commit });
    const tag = await describeTag(repo.store, path, ref);
    await failpoint('tag.stored');
    const other = await transactionOn(db, async (tx) => {
      const [, inTheWay] = await Promise.all([takeWriteLock(tx), findRefInTheWay(tx, path, ref.name)]);
      if (!inTheWay) await Promise.all([setRef(tx, path, ref), record(tx, requester, 'tag.created', tag)]);
      return inTheWay;
    });
    if (!other) return { tag, isNew: true };
    const old = await describeTag(repo.store, path, other);
    if (old.name === name && old.commit === commit && old.message === tag.message) return { tag: old, isNew: false };
    return refusal(
      'TAG_EXISTS',
      `${path} already has the tag ${old.name}, at ${old.commit}${old.name === name ? '' : `, and Git cannot keep ${name} beside it`}.`,
      'Choose another name. Or delete that tag, though clones that have fetched it keep it:',
      `trunkline tag delete ${shellWord(old.name)} --path ${shellWord(path)}`,
    );
  });
}

export async function deleteTag(repo: Monorepo, requester: Requester, { path, name }: TagName): Promise<Tag | Refusal> {
  return (
    refuseChange(repo, requester, path) ??
    transaction(repo.db, async (tx) => {
      const ref = await takeRef(tx, path, TAG_PREFIX + toBytes(name));
      if (!ref) {
        const hint = `List its tags: trunkline tag list --path ${shellWord(path)}`;
        return refusal('NOT_FOUND', `${path} has no tag ${oneLine(name)}.`, hint);
      }
      const tag = await describeTag(repo.store, path, ref);
      await record(tx, requester, 'tag.deleted', tag);
      return tag;
    })
  );
}

export function notLanded(path: RepoPath, commit: Oid): Refusal {
  return refusal(
    'COMMIT_NOT_LANDED',
    `${commit} is not in the history of ${path}. A commit that was squashed or merged has landed under another id.`,
    'Find the landed commit: git fetch && git log origin/main',
  );
}

function refuseChange(
  { settings: { importDir } }: Monorepo,
  requester: Requester,
  path: RepoPath,
): Refusal | undefined {
  const denied = deny(requester, 'push', path);
  if (denied || !isBelow(importDir, path)) return denied;
  return refusal(
    'TAG_BY_PUSH',
    `Repositories below ${importDir} take their tags by push.`,
    'In a clone of the mounted repository: git push origin TAG, or git push origin --delete TAG',
  );
}

export function refuseName(name: string): Refusal | undefined {
  const invalid = (why: string): Refusal =>
    refusal('INVALID_TAG_NAME', `The tag's name ${why}.`, 'Choose one such as v1.2.0 or release/2031-04.');
  if (Buffer.byteLength(name) > LONGEST_REF_NAME_BYTES) return invalid(`has more than ${LONGEST_REF_NAME_BYTES} bytes`);
  if (/[\p{Cc}\p{Cs}]/u.test(name)) return invalid('holds a control character');
  if (MISLEADING.test(name)) return invalid('would be taken for a branch, a commit or an option');
  return isRefName(TAG_PREFIX + toBytes(name)) ? undefined : invalid('breaks the rules in `git help check-ref-format`');
}

/** Git prefers a tag to a branch of the same name, so such a tag would stand in for a protected branch in every clone. */
export async function refuseHiding(
  db: Db,
  rules: BranchRules,
  path: RepoPath,
  names: string[],
): Promise<Refusal | undefined> {
  const hiding = names.find((name) => rules.protects(name)) ?? (await findProtected(db, path, names))[0]?.name;
  if (hiding === undefined) return undefined;
  return refusal('INVALID_TAG_NAME', `The name ${hiding} is for a protected branch.`, 'Choose one such as v1.2.0.');
}

/** One of these ids that is no commit of the directory's main or of a protected branch. */
export async function findUnlanded(repo: Monorepo, path: RepoPath, ids: Oid[]): Promise<Oid | undefined> {
  const [found, tips] = await Promise.all([repo.store.info(ids), landedTips(repo, path)]);
  const other = ids.find((_, index) => found[index]?.type !== 'commit');
  if (other || ids.every((id) => tips.includes(id))) return other;
  const revisions = [...ids, ...tips.map((tip) => `^${tip}`)].join('\n');
  const { exitCode, stdout } = await repo.store.tryGit(['rev-list', '--max-count=1', '--stdin'], {}, revisions);
  // Git fails if a commit lacks its parents, and then that one has not landed.
  return exitCode === 0 ? stdout.toString().trim() || undefined : ids[0];
}

async function storeTag(
  { store }: Monorepo,
  requester: Requester,
  wanted: NewTag & { commit: Oid },
): Promise<StoredRef> {
  const { name, commit, message } = wanted;
  const refName = TAG_PREFIX + toBytes(name);
  if (message === undefined) return { name: refName, id: commit };
  const tagger = `${requester.name} <${SERVER_EMAIL}> ${Math.floor(Date.now() / 1000)} +0000`;
  const text = message.replaceAll('\r\n', '\n').trim();
  const drafts = new Drafts(store);
  const id = drafts.add(
    'tag',
    Buffer.from(`object ${commit}\ntype commit\ntag ${name}\ntagger ${tagger}\n\n${text}\n`),
  );
  await store.write(drafts);
  return { name: refName, id, peeled: commit };
}

function record(
  tx: Tx,
  by: Requester,
  type: 'tag.created' | 'tag.deleted',
  { path, name, id, commit }: Tag,
): Promise<void> {
  return writeNews(tx, { type, actor: by.name, path, data: { name, id, commit } });
}
