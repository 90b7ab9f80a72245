import { deny, inScope, outOfScope, tokenRevoked, type Requester } from '../../core/access';
import { subjectOf, type StoredCommit } from '../../core/commit';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { ROOT, type RepoPath } from '../../core/paths';
import { isRefusal, type Refusal } from '../../core/refusal';
import { toBytes, type ByteString } from '../../core/text';
import type { Head } from '../../db/proposals';
import { findValidTokens } from '../../db/tokens';
import { readCommit } from '../../git/commit';
import type { ObjectReader } from '../../git/object';
import { changedFiles } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { changeOutside } from '../policy/scope';
import { surveyOffer } from '../push/survey';
import { traceLineage } from './lineage';

/** How many of a proposal's files are kept for warnings. Policy goes by the trees, and sees them all. */
const LISTED_FILES = 1000;
const LONGEST_TITLE = 200;

/** Whether a head's history is whole, within the limits, and changes only what its pusher may. */
export async function verifyHead(
  repo: Monorepo,
  path: RepoPath,
  requester: string,
  head: Oid,
): Promise<{ head: Head; owner: Requester } | Refusal> {
  const { store } = repo;
  const [[owner], lineage] = await Promise.all([findValidTokens(repo.db, [requester]), traceLineage(repo, path, head)]);
  if (!owner) return tokenRevoked(requester);
  if (isRefusal(lineage)) return lineage;
  const tip = await readCommit(store, head);
  const commits: StoredCommit[] = [];
  for (const id of lineage.commits) commits.push(await readCommit(store, id));
  const before = lineage.base ? (await readCommit(store, lineage.base)).tree : EMPTY_TREE;
  const refused = deny(owner, 'push') ?? (await surveyOffer(store, { path, before, after: tip.tree, commits }));
  if (refused) return refused;

  // Commits that change no file would still move the directory's main.
  const isEmpty = commits.length > 0 && before === tip.tree && !inScope(owner, path);
  const outside = isEmpty ? path : await changeOutside(store, owner.paths, path, before, tip.tree);
  if (outside) return outOfScope(owner, outside);
  const title = Array.from(subjectOf(tip).slice(0, 2 * LONGEST_TITLE))
    .slice(0, LONGEST_TITLE)
    .join('');
  const files = await firstFiles(store, path, before, tip.tree);
  return { owner, head: { head, title, base: lineage.base ?? null, commits: lineage.commits, files } };
}

async function firstFiles(objects: ObjectReader, path: RepoPath, before: Oid, after: Oid): Promise<ByteString[]> {
  const files: ByteString[] = [];
  for await (const file of changedFiles(objects, before, after, path === ROOT ? '' : toBytes(path))) {
    if (files.push(file.path) === LISTED_FILES) break;
  }
  return files;
}
