import { deny } from '../../core/access';
import { tooManyBranches } from '../../core/branches';
import { BRANCHES_OFF, type ImportedRefs, type LeftRef } from '../../core/imports';
import { foldersOf, type RefUpdate } from '../../core/mounts';
import { ZERO } from '../../core/oid';
import type { Done } from '../../core/operations';
import { listed } from '../../core/moves';
import type { ImportedRefsChange } from '../../core/queue';
import { isRefusal, type Refusal } from '../../core/refusal';
import { printable, type ByteString } from '../../core/text';
import { countBranches, findProtected } from '../../db/branches';
import { readAttempt } from '../../db/operations';
import { findRefs } from '../../db/refs';
import { readBrief } from '../../git/commit';
import { passGates } from '../policy/gates';
import { candidateRoot, refuseIfMoved } from '../queue/advance';
import type { Landing } from '../queue/round';
import { isTag, nameOfTag, refuseTagRef } from '../tags/pushed';
import { TAG_PREFIX } from '../tags/tags';
import { isBranch, isCut, readStanding, type Standing } from './rules';
import { saveRefs } from './save';

/** Lands those of an import's tags and branches that the directory can take. */
export async function landImportedRefs(landing: Landing<ImportedRefsChange>): Promise<Done | Refusal> {
  const { tx, row, requester, ledger } = landing;
  const { path } = row;
  const refused = (await refuseIfMoved(landing)) ?? deny(requester, 'admin', path);
  if (refused) return refused;
  const { request } = await readAttempt<ImportedRefs>(tx, row);
  const standing = await readStanding(tx, path, request.updates);
  const { taken, left } = await sortOut(landing, request, standing);

  const cut = taken.filter((update) => isBranch(update) && isCut(standing, update));
  const startRoots = Object.fromEntries(cut.map(({ ref }) => [ref, ledger.root.commit]));
  await saveRefs(landing, taken, { startRoots, forced: [] });
  const tags = taken.filter(isTag).length;
  const notes = listed(left.map(({ ref, reason }) => `warning: left ${ref}. ${reason}`));
  return { state: 'done', notes, result: { branches: taken.length - tags, tags, left } };
}

/** Branches come first, since a tag may name a commit of a new protected one. */
async function sortOut(
  landing: Landing,
  { updates, left: found = {}, needs = {} }: ImportedRefs,
  standing: Standing,
): Promise<{ taken: RefUpdate[]; left: LeftRef[] }> {
  const { repo, tx, row } = landing;
  const [refs, counts, guarded] = await Promise.all([
    findRefs(tx, row.path, ['refs/heads/', TAG_PREFIX]),
    countBranches(tx, row.path),
    findProtected(tx, row.path),
  ]);
  const present = new Map(refs.map(({ name, id }) => [name, id]));
  const folders = new Set(refs.flatMap(({ name }) => foldersOf(name)));
  const cut = new Set<ByteString>();
  const limit = repo.settings.limits.branches;

  const judgeBranch = async (update: RefUpdate): Promise<string | undefined> => {
    if (!standing.rules.areOn) return BRANCHES_OFF;
    if (found[update.ref] ?? update.oldId !== ZERO) return found[update.ref];
    const kind = isCut(standing, update) ? 'protected' : 'ordinary';
    if (counts[kind] >= limit) return tooManyBranches(row.path, limit).message;
    const barred = kind === 'protected' ? await judgeProtected(landing, update) : undefined;
    if (barred) return barred.message;
    counts[kind]++;
    if (kind === 'protected') cut.add(update.ref);
    return undefined;
  };
  const judgeTag = (update: RefUpdate): string | undefined => {
    const name = nameOfTag(update);
    if (update.oldId !== ZERO) return 'The directory has another tag of that name.';
    if (standing.rules.protects(name) || guarded.some((one) => one.name === name))
      return 'That name is for a protected branch.';
    const isLanded = needs[update.ref]?.some((branch) => cut.has(branch)) ?? true;
    return (
      refuseTagRef(update)?.message ?? (isLanded ? undefined : 'It names no commit of main or of a protected branch.')
    );
  };

  const [taken, left]: [RefUpdate[], LeftRef[]] = [[], []];
  for (const update of [...updates.filter(isBranch), ...updates.filter(isTag)]) {
    const { ref, oldId, newId } = update;
    if (present.get(ref) === newId) continue;
    const clashes = folders.has(ref) || foldersOf(ref).some((folder) => present.has(folder));
    const hasChanged = (present.get(ref) ?? ZERO) !== oldId || (standing.existing.get(ref)?.isProtected && !found[ref]);
    let reason = hasChanged ? 'It changed here during the import.' : undefined;
    reason ??= clashes ? 'Git cannot keep it beside a ref that the directory has.' : undefined;
    reason ??= isTag(update) ? judgeTag(update) : await judgeBranch(update);
    if (reason !== undefined) {
      left.push({ ref: printable(ref), reason });
      continue;
    }
    taken.push(update);
    present.set(ref, newId);
    for (const folder of foldersOf(ref)) folders.add(folder);
  }
  return { taken, left };
}

/** Nobody here has reviewed or tested its commits, so its files must be such as an import could give main. */
async function judgeProtected(landing: Landing, { newId }: RefUpdate): Promise<Refusal | undefined> {
  const rootTree = await candidateRoot(landing, (await readBrief(landing.drafts, newId)).tree);
  return isRefusal(rootTree) ? rootTree : (await passGates(landing, { rootTree, head: newId })).refusal;
}
