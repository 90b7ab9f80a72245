import { subjectOf, type Signature } from '../../core/commit';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import { headChanged, proposalEnded } from '../../core/proposals/rules';
import { inOwnName } from '../../core/provenance';
import { invalidRequest, isRefusal, refusal, type Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { printable, toBytes, type ByteString } from '../../core/text';
import type { Operation } from '../../db/operations';
import { findStepOf } from '../../db/proposals/lineage';
import { findFormerTip } from '../../db/refs';
import { readRoot } from '../../db/views';
import { encodeCommit, readCommit } from '../../git/commit';
import { Drafts } from '../../git/object';
import { entriesOf, kindOf, readTree, TREE_MODE, treeIdOf, withEntries, type TreeEntry } from '../../git/tree';
import { addTree, entryAt, subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { isCommit, locate } from '../reads/revision';
import { denyPointers, pointersIn } from '../scopes/lfs';
import { findReadProposal } from '../scopes/proposals';
import type { Reading } from '../scopes/sight';
import { openView } from '../views/open';
import { treeOf } from './compare';
import { invalidFile, resolveEdits, type FileEdit, type FileRequest } from './edits';

/** A commit that the server made for someone with no clone. It is not stored yet. */
export interface Composed {
  head: Oid;
  drafts: Drafts;
  /** The head of the proposal that it was made on. */
  formerHead?: Oid;
}

export interface CommitRequest {
  path: RepoPath;
  message: string;
  author: { name: string; email: string };
  base?: Oid;
  files: FileRequest[];
  proposal?: number;
  replace?: boolean;
}

type Edit = FileEdit & { names: ByteString[] };

const FILE_MODE = '100644';
const EXECUTABLE_MODE = '100755';

const now = (): number => Math.floor(Date.now() / 1000);

export async function composeCommit(repo: Reading, request: CommitRequest): Promise<Composed | Refusal> {
  const drafts = new Drafts(repo.store);
  const updated = request.proposal === undefined ? undefined : await headToUpdate(repo, request, request.proposal);
  if (isRefusal(updated)) return updated;
  const formerHead = request.replace ? undefined : updated;
  const parent = formerHead ?? (await parentFor(repo, request.path, request.base));
  if (isRefusal(parent)) return parent;
  const before = await treeOf(drafts, parent);
  const files = await resolveEdits(repo.store, before, request.files);
  if (isRefusal(files)) return files;
  const edits = files.map((file) => ({ ...file, names: namesOf(file.path) }));
  const tree = await applyEdits(drafts, before, edits, 0);
  if (isRefusal(tree)) return tree;
  const pointers = isLimited(repo.reader) ? [...drafts.objects].flatMap(([id, object]) => pointersIn(id, object)) : [];
  const refused = await denyPointers({ ...repo, path: request.path }, pointers);
  if (refused) return refused;
  const { name, email } = request.author;
  const author: Signature = { identity: toBytes(`${name} <${email}>`), seconds: now(), zone: '+0000' };
  const message = toBytes(`${request.message.replaceAll('\r\n', '\n').trim()}\n`);
  const commit = { tree, parents: parent ? [parent] : [], author, committer: author, message };
  return { head: drafts.add('commit', encodeCommit(commit)), drafts, formerHead };
}

/** A `base` other than the head will do if it has the same files as the head, wherever the request touches them. */
async function headToUpdate(repo: Reading, request: CommitRequest, id: number): Promise<Oid | Refusal> {
  const { path, base, files, replace } = request;
  const proposal = await findReadProposal(repo, id);
  if (isRefusal(proposal)) return proposal;
  const { head, stage } = proposal;
  if (stage !== 'active') return proposalEnded(id, stage);
  if (proposal.path !== path) return invalidRequest(`path: proposal ${id} is at ${proposal.path}.`);
  if (replace || !base || base === head) return head;
  const seen = await parentFor(repo, path, base);
  if (isRefusal(seen)) return seen;
  const trees = [await treeOf(repo.store, seen), await treeOf(repo.store, head)];
  for (const file of files.flatMap((one) => [one.path, one.from ?? []].flat())) {
    const [read, present] = await Promise.all(trees.map((tree) => entryAt(repo.store, tree, namesOf(file))));
    if (read?.id !== present?.id) return headChanged(id, head);
  }
  return head;
}

async function applyEdits(drafts: Drafts, root: Oid, edits: Edit[], depth: number): Promise<Oid | Refusal> {
  const tree = await readTree(drafts, root);
  const present = new Map(entriesOf(tree).map((entry) => [entry.name, entry]));
  const byName = new Map<ByteString, Edit[]>();
  for (const edit of edits) {
    const name = edit.names[depth] ?? '';
    if (!byName.get(name)?.push(edit)) byName.set(name, [edit]);
  }
  const changes = new Map<ByteString, TreeEntry | undefined>();
  for (const [name, group] of byName) {
    const entry = await editEntry(drafts, present.get(name), group, depth);
    if (isRefusal(entry)) return entry;
    changes.set(name, entry && { ...entry, name });
  }
  return addTree(drafts, withEntries(tree, changes));
}

/** What becomes of one entry, given the edits at and below it. */
async function editEntry(
  drafts: Drafts,
  entry: TreeEntry | undefined,
  group: Edit[],
  depth: number,
): Promise<Omit<TreeEntry, 'name'> | Refusal | undefined> {
  const invalid = (problem: string): Refusal =>
    invalidFile(printable(group[0]?.names.slice(0, depth + 1).join('/') ?? ''), problem);
  const own = group.find(({ names }) => names.length === depth + 1);
  if (!own) {
    if (entry && kindOf(entry) !== 'tree') return invalid('is not a directory');
    const id = await applyEdits(drafts, treeIdOf(entry), group, depth + 1);
    if (isRefusal(id)) return id;
    return id === EMPTY_TREE ? undefined : { mode: TREE_MODE, id };
  }
  if (group.length > 1) return invalid('is named more than once');
  const { content, source, executable = (source ?? entry)?.mode === EXECUTABLE_MODE } = own;
  if (source && kindOf(source) !== 'file') return source;
  if (content && !source && entry && kindOf(entry) === 'tree') return invalid('is a directory');
  const id = content ? drafts.add('blob', content) : source?.id;
  if (!id) return entry ? undefined : invalid('cannot be deleted, since it does not exist');
  return { mode: executable ? EXECUTABLE_MODE : FILE_MODE, id };
}

/** A commit on top of the landing that puts back the tree from before it. Merging that keeps all that came later. */
export async function composeRevert(
  repo: Monorepo,
  landing: Operation,
  requester: string,
): Promise<Composed | Refusal> {
  const { operationId, path, state } = landing;
  const step = state === 'done' ? await findStepOf(repo.db, operationId, path) : undefined;
  if (!step) {
    return refusal(
      'NOT_REVERTIBLE',
      `Operation ${operationId} did not move the main of ${path}, or that is a mounted repository.`,
      'Find the one that landed a commit: trunkline op find COMMIT',
    );
  }
  const drafts = new Drafts(repo.store);
  const landed = await readCommit(drafts, step.newCommit);
  const tree = await treeOf(drafts, step.oldCommit);
  const wording = inOwnName(
    now(),
    `Revert "${subjectOf(landed)}"`,
    `This reverts commit ${landed.id}, at the request of ${requester}.`,
    `Mono-Reverts-Operation: ${operationId}`,
  );
  return { head: await repo.signer.addSigned(drafts, { ...wording, tree, parents: [landed.id] }), drafts };
}

/** How far back a view is searched for the tree that a root commit had there. */
const LONGEST_SEARCH = 10_000;

/**
 * The parent of a commit that is made with no clone; none if it creates the directory. Reads answer with root commits,
 * so one of those stands for the view's newest commit with the same files: a merge asks no more of its base.
 */
async function parentFor(repo: Reading, path: RepoPath, base?: Oid): Promise<Oid | Refusal | undefined> {
  const { store } = repo;
  const tip = (await openView(repo, path))?.commit;
  if (!base) return tip;
  const names = await namesInBase(repo, path, base);
  if (!names) return unknownBase(`The server has no commit ${base}.`);
  if (names.length === 0) return base;

  const tree = await subtreeAt(store, (await readCommit(store, base)).tree, names);
  if (!tip && tree === EMPTY_TREE) return undefined;
  for (let id = tip, steps = 0; id && steps < LONGEST_SEARCH; steps++) {
    const commit = await readCommit(store, id);
    if (commit.tree === tree) return id;
    id = commit.parents[0];
  }
  return unknownBase(`No recent commit of ${path} has the files that it had in the root commit ${base}.`);
}

/** The names that lead from a base's tree down to the directory. A limited token's reads answer with its top view's commits. */
async function namesInBase(repo: Reading, path: RepoPath, base: Oid): Promise<ByteString[] | undefined> {
  if (isLimited(repo.reader)) {
    const place = await locate(repo, namesOf(path), { rev: base });
    return isRefusal(place) ? undefined : place.names;
  }
  if (!(await isCommit(repo, base))) return undefined;
  return path !== ROOT && (await isRootCommit(repo, path, base)) ? namesOf(path) : [];
}

async function isRootCommit({ db, store }: Monorepo, path: RepoPath, commit: Oid): Promise<boolean> {
  const placed = await findFormerTip(db, [ROOT, path], commit);
  if (placed) return placed.path === ROOT;
  return (await store.tryGit(['merge-base', '--is-ancestor', commit, (await readRoot(db)).commit])).exitCode === 0;
}

function unknownBase(message: string): Refusal {
  return refusal('UNKNOWN_BASE', message, 'Read the files again, and give the commit that GET /api/v1/tree names.');
}
