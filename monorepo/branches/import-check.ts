// An import's tags and branches. Those that the directory cannot take are left, each with its reason, and the rest land.
import { nameOfBranch, refuseBranchName } from '../../core/branches';
import { importedName, type ImportedRefs } from '../../core/imports';
import { judgeRefNames, type RefUpdate } from '../../core/mounts';
import { ZERO, type Oid } from '../../core/oid';
import type { ImportedRefsChange } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord, type ByteString } from '../../core/text';
import { addToRequest, type Operation } from '../../db/operations';
import { findRefs } from '../../db/refs';
import type { Db } from '../../db/sql';
import { findImportSource } from '../../db/views';
import { readCommit } from '../../git/commit';
import type { Monorepo } from '../monorepo';
import { peelCommands } from '../mounts/check';
import type { RefsPushed } from '../mounts/record';
import { recordOperation, type Recorded } from '../operations/record';
import { pushIdentity } from '../operations/requests';
import { studyReplacement } from '../policy/study';
import { descends } from '../push/check';
import { checkConnected } from '../push/survey';
import { isTag } from '../tags/pushed';
import { landedTips } from '../views/refs';
import { isBranch, isCut, readStanding, type Standing } from './rules';

/** `db` holds off GC, and the pack is stored. A repeat is judged afresh, since a policy may now take what was left. */
export async function recordImportedRefs(repo: Monorepo, db: Db, push: RefsPushed): Promise<Recorded | Refusal> {
  const { path, requester } = push;
  const commands = push.commands.map((command) => ({ ...command, ref: importedName(command.ref) as ByteString }));
  const updates = await peelCommands(repo.store, commands);
  if (isRefusal(updates)) return updates;
  const wanted = commands.map(({ ref, newId }) => `${ref} ${newId}`).sort();
  return recordOperation<ImportedRefs>(
    db,
    { ...pushIdentity(repo, requester.name, 'import', path, wanted), path, request: { updates } },
    { waitSeconds: repo.settings.limits.waitSeconds, stands: () => false },
  );
}

/** Works out all that takes a walk through commits, and leaves that in the operation's request for the landing. */
export async function checkImportedRefs(
  repo: Monorepo,
  operation: Operation<ImportedRefs>,
  signal: AbortSignal,
): Promise<ImportedRefsChange | Refusal> {
  const { db, store } = repo;
  const { path } = operation;
  const landed = await landedTips(repo, path);
  if (landed.length === 0 || !(await findImportSource(db, path))) {
    const hint = `Import its main first: trunkline import SOURCE --at ${shellWord(path)}`;
    return refusal('NOT_FOUND', `No history has been imported at ${path}.`, hint);
  }
  const present = new Map((await findRefs(db, path, ['refs/heads/', 'refs/tags/'])).map(({ name, id }) => [name, id]));
  const updates = operation.request.updates.map((update) => ({ ...update, oldId: present.get(update.ref) ?? ZERO }));
  const changed = updates.filter(({ oldId, newId }) => oldId !== newId);
  const broken = await checkConnected(
    store,
    changed.map(({ newId }) => newId),
    landed,
    signal,
  );
  if (broken) return broken;

  const standing = await readStanding(db, path, changed);
  const left: ImportedRefs['left'] = {};
  const cut: RefUpdate[] = [];
  for (const update of changed.filter(isBranch)) {
    const reason = await whyLeft(repo, standing, update);
    if (reason) left[update.ref] = reason;
    else if (isCut(standing, update)) cut.push(update);
  }
  for (const { newId } of cut) {
    await studyReplacement(repo, { path, after: (await readCommit(store, newId)).tree, commits: [] }, signal);
  }
  const needs = await branchesOfTags(repo, changed.filter(isTag), landed, cut, signal);
  await addToRequest(db, operation, { updates, left, needs });
  return { type: 'importedRefs' };
}

async function whyLeft({ store }: Monorepo, standing: Standing, update: RefUpdate): Promise<string | undefined> {
  const { ref } = update;
  const misnamed = judgeRefNames([update]) ?? refuseBranchName(ref);
  if (misnamed) return misnamed.message;
  if (standing.existing.get(ref)?.isProtected)
    return `It is protected here. Propose it to refs/for/${nameOfBranch(ref)}.`;
  return (await descends(store, update)) ? undefined : 'The branch here has commits that the source lacks.';
}

/** For each tag that names no landed commit: the new protected branches that would make it one. */
async function branchesOfTags(
  { store }: Monorepo,
  tags: RefUpdate[],
  landed: Oid[],
  cut: RefUpdate[],
  signal: AbortSignal,
): Promise<Record<ByteString, ByteString[]>> {
  const targetOf = ({ peeled, newId }: RefUpdate): Oid => peeled ?? newId;
  const types = await store.info(tags.map(targetOf));
  const ofCommits = tags.filter((_, index) => types[index]?.type === 'commit');
  const outside = async (some: RefUpdate[], tips: Oid[]): Promise<RefUpdate[]> => {
    if (some.length === 0) return [];
    const revisions = [...some.map(targetOf), ...tips.map((tip) => `^${tip}`)].join('\n');
    const ids = new Set((await store.git(['rev-list', '--stdin'], { signal }, revisions)).toString().split('\n'));
    return some.filter((tag) => ids.has(targetOf(tag)));
  };
  const unlanded = await outside(ofCommits, landed);
  const others = tags.filter((_, index) => types[index]?.type !== 'commit');
  const needs = Object.fromEntries([...others, ...unlanded].map(({ ref }): [string, ByteString[]] => [ref, []]));
  for (const branch of cut) {
    const stillOutside = new Set(await outside(unlanded, [...landed, branch.newId]));
    for (const tag of unlanded) if (!stillOutside.has(tag)) needs[tag.ref]?.push(branch.ref);
  }
  return needs;
}
