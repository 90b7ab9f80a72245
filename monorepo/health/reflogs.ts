import type { Finding } from '../../core/health';
import { isOid, type Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { pageOfReflog, type ReflogEntry, type Snapshot } from '../../db/health';
import { parseCommit } from '../../git/commit';
import type { ObjectStore } from '../../git/store';
import type { Monorepo } from '../monorepo';

const ENTRIES_PER_PAGE = 1000;
/** An audited repair, an admin's decision or a move. History starts afresh there, and GC may have taken what came before. */
const FRESH_STARTS = ['stale', 'accepted', 'dropped', 'moved-away'];

/** One path's reflog, as far as it has been read. */
interface Chain {
  /** Null while there is no view. */
  tip: Oid | null;
  /** What the next tip must descend from: it outlives a deletion. */
  ancestor: Oid | null;
  broken?: string;
  rewritten?: string;
}

/** Each reflog is one chain that ends at its view, and each tip in it descends from the one before (I1). */
export async function checkReflogs(
  { db, store }: Monorepo,
  snapshot: Snapshot,
  signal: AbortSignal,
): Promise<Finding[]> {
  const tips = new Map(snapshot.views.map(({ path, commit }) => [path, commit]));
  const chains = new Map<RepoPath, Chain>([...tips.keys()].map((path) => [path, { tip: null, ancestor: null }]));
  const moves: ReflogEntry[] = [];
  const pageAfter = (entry?: ReflogEntry): Promise<ReflogEntry[]> =>
    pageOfReflog(db, entry, snapshot.lastReflogId, ENTRIES_PER_PAGE);
  for (let page = await pageAfter(); page.length > 0; page = await pageAfter(page.at(-1))) {
    signal.throwIfAborted();
    for (const entry of page) {
      chains.set(entry.path, await extend(store, chains.get(entry.path) ?? { tip: null, ancestor: null }, entry));
      if (entry.reason.startsWith('moved-')) moves.push(entry);
    }
  }
  const findings = [...chains].flatMap(([path, chain]) => judge(path, chain, tips.get(path) ?? null));
  return [...findings, ...(await checkMoves(store, moves))];
}

/** A view that moves away arrives in the very next entry, with its history. */
async function checkMoves(store: ObjectStore, moves: ReflogEntry[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  moves.sort((a, b) => a.id - b.id);
  for (const [index, { path, reason, oldCommit, operationId }] of moves.entries()) {
    if (reason !== 'moved-away' || oldCommit === null) continue;
    const next = moves[index + 1];
    const tip = next?.operationId === operationId ? next.newCommit : null;
    if (tip && (await descends(store, oldCommit, tip))) continue;
    const message = `The view of ${path} moved away at ${oldCommit}, and no view went on from there (I1).`;
    findings.push({ code: 'HISTORY_REWRITTEN', path, message });
  }
  return findings;
}

async function extend(
  store: ObjectStore,
  chain: Chain,
  { id, oldCommit, newCommit, reason }: ReflogEntry,
): Promise<Chain> {
  if (FRESH_STARTS.includes(reason)) {
    return { tip: newCommit, ancestor: reason === 'stale' ? oldCommit : newCommit, broken: chain.broken };
  }
  const { tip, ancestor } = chain;
  const next = { ...chain, tip: newCommit, ancestor: newCommit ?? ancestor };
  if (oldCommit !== tip) next.broken ??= `entry ${id} starts at ${oldCommit ?? 'nothing'}, not at ${tip ?? 'nothing'}`;
  if (ancestor && newCommit && !(await descends(store, ancestor, newCommit))) {
    next.rewritten ??= `${newCommit} does not descend from ${ancestor}`;
  }
  return next;
}

/** Nearly every step is to a child, which takes no process to see. */
async function descends(store: ObjectStore, ancestor: Oid, commit: Oid): Promise<boolean> {
  if (!isOid(ancestor) || !isOid(commit)) return false;
  const object = await store.read(commit);
  if (object?.type !== 'commit') return false;
  if (commit === ancestor || parseCommit(object.body).parents.includes(ancestor)) return true;
  return (await store.tryGit(['merge-base', '--is-ancestor', ancestor, commit])).exitCode === 0;
}

function judge(path: RepoPath, { tip, broken, rewritten }: Chain, viewTip: Oid | null): Finding[] {
  const gap =
    broken ?? (tip !== viewTip && `it ends at ${tip ?? 'nothing'}, and the view is at ${viewTip ?? 'nothing'}`);
  const findings: Finding[] = [];
  if (gap) findings.push({ code: 'REFLOG_BROKEN', path, message: `The reflog of ${path} is not one chain: ${gap}.` });
  if (rewritten) findings.push({ code: 'HISTORY_REWRITTEN', path, message: `At ${path}, ${rewritten} (I1).` });
  return findings;
}
