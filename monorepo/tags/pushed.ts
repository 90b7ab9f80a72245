import { deny, type Requester } from '../../core/access';
import type { BranchRules } from '../../core/branches';
import type { RefUpdate } from '../../core/mounts';
import { ZERO } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { RefCommand } from '../../core/push';
import { refusal, type Refusal } from '../../core/refusal';
import { fromBytes, printable, shellWord, toBytes } from '../../core/text';
import type { Db } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { findUnlanded, notLanded, refuseHiding, refuseName, TAG_PREFIX } from './tags';

export const isTag = ({ ref }: RefCommand): boolean => ref.startsWith(TAG_PREFIX);
export const nameOfTag = ({ ref }: RefCommand): string => fromBytes(ref.slice(TAG_PREFIX.length));

export function refuseTagRef(tag: RefCommand): Refusal | undefined {
  const name = nameOfTag(tag);
  if (TAG_PREFIX + toBytes(name) === tag.ref) return refuseName(name);
  return refusal('INVALID_TAG_NAME', `${printable(tag.ref)} is not UTF-8.`, 'Choose another name.');
}

/** The rules of `POST /tags` and `DELETE /tags`, as far as they need no objects. */
export async function judgePushedTags(
  db: Db,
  rules: BranchRules,
  { path, requester, commands }: { path: RepoPath; requester: Requester; commands: RefCommand[] },
): Promise<Refusal | undefined> {
  const tags = commands.filter(isTag);
  if (tags.length === 0) return undefined;
  const made = tags.filter(({ newId }) => newId !== ZERO);
  const judge = (tag: RefCommand): Refusal | undefined => {
    const name = nameOfTag(tag);
    if (tag.oldId === ZERO) return refuseTagRef(tag);
    return refusal(
      'TAG_EXISTS',
      `${path} already has the tag ${name}, and a tag does not move.`,
      'Choose another name. Or delete that tag, though clones that have fetched it keep it:',
      `git push origin --delete ${shellWord(`refs/tags/${name}`)}`,
    );
  };
  return (
    deny(requester, 'push', path) ?? made.map(judge).find(Boolean) ?? refuseHiding(db, rules, path, made.map(nameOfTag))
  );
}

/** Each new tag must lead to a commit that has landed. */
export async function checkPushedTags(
  repo: Monorepo,
  path: RepoPath,
  updates: RefUpdate[],
): Promise<Refusal | undefined> {
  const targets = updates.filter((one) => isTag(one) && one.newId !== ZERO).map(({ newId, peeled }) => peeled ?? newId);
  const stray = targets.length > 0 ? await findUnlanded(repo, path, targets) : undefined;
  return stray ? notLanded(path, stray) : undefined;
}
