import type { Shape } from '../../core/api';
import { failedCheck, passed, type Check } from '../../core/health';
import { fingerprint } from '../../core/ids';
import { BRANCHES } from '../../core/mounts';
import { ZERO, type Oid } from '../../core/oid';
import type { RefCommand } from '../../core/push';
import { printable, type ByteString } from '../../core/text';
import { backOffMs } from '../../core/webhooks';
import { findProtected } from '../../db/branches';
import { EVENTS_TOPIC } from '../../db/events';
import { ageOfNextChange, readMirror, saveMirror, type MirrorState } from '../../db/mirrors';
import { Remote } from '../../git/remote';
import { failpoint } from '../../runtime/failpoints';
import { counter, gauge } from '../../runtime/metrics';
import type { Mirror } from '../../runtime/settings/events';
import type { Monorepo } from '../monorepo';
import { TAG_PREFIX } from '../tags/tags';
import { refsOf } from '../views/refs';
import type { Follower, Pass } from './follower';

/** Each ref takes two of git's arguments. */
const REFS_IN_A_PUSH = 200;
/** It rests this many times as long as its push took, so it makes way on a busy server. The next carries all that landed. */
const RESTS_PER_PUSH = 20;
const LONGEST_REST_MS = 5000;

const pushes = counter('mirror_pushes_total', 'Tries at bringing a mirror up to date', ['outcome']);
const mirrorLag = gauge('mirror_lag_seconds', 'Age of the oldest change that some mirror lacks');

type MirrorReport = Shape<'GET /mirrors', 'response', 'input'>['items'][number];

/** How a mirror stands. Each command leads from what it last pushed to what the directory has now. */
interface Standing extends MirrorState {
  due: RefCommand[];
}

/** Keeps a remote up with a directory. It compares refs, so it needs no event but as a reason to look. */
export function mirrorFollower(repo: Monorepo, mirror: Mirror): Follower {
  return {
    workflow: 'mirror',
    name: mirror.name,
    topic: EVENTS_TOPIC,
    restMs: (passMs) => Math.min(RESTS_PER_PUSH * passMs, LONGEST_REST_MS),
    isBehind: async () => (await standingOf(repo, mirror)).due.length > 0,
    pass: (signal) => catchUp(repo, mirror, signal),
  };
}

async function standingOf(repo: Monorepo, mirror: Mirror): Promise<Standing> {
  const read = (): Promise<MirrorState> =>
    readMirror(repo.db, mirror.name, fingerprint(mirror.path, mirror.url), mirror.path);
  const state = await read();
  const { path } = state;
  const [{ head, refs }, branches] = await Promise.all([
    refsOf(repo, path, [TAG_PREFIX]),
    findProtected(repo.db, path),
  ]);
  const wanted = new Map(refs.map((ref) => [ref.name, ref.id]));
  for (const { ref, commit } of branches) wanted.set(ref, commit);
  // A directory that has gone takes nothing from its mirror.
  const names = wanted.has(head) ? new Set([head, ...wanted.keys(), ...Object.keys(state.pushed)]) : [];
  const all = [...names].map((ref) => ({ ref, oldId: state.pushed[ref] ?? ZERO, newId: wanted.get(ref) ?? ZERO }));
  const due = all.filter(({ oldId, newId }) => oldId !== newId);
  // A move in the midst of those reads would pass for the deletion of tags and branches.
  return due.length > 0 && (await read()).path !== path ? standingOf(repo, mirror) : { ...state, due };
}

async function catchUp(repo: Monorepo, mirror: Mirror, signal: AbortSignal): Promise<Pass> {
  const { db, log, settings } = repo;
  const standing = await standingOf(repo, mirror);
  const { due, pushed } = standing;
  if (due.length === 0) return 'nothing';
  await failpoint('mirror.before');
  const { done, reason } = await send(repo, new Remote(repo.store, mirror, signal), due);
  if (signal.aborted) return 'nothing';
  await failpoint('mirror.sent');

  for (const { ref, newId } of done) {
    if (newId === ZERO) delete pushed[ref];
    else pushed[ref] = newId;
  }
  const isWhole = done.length === due.length;
  const failures = reason === undefined ? 0 : standing.failures + 1;
  await saveMirror(db, mirror.name, { pushed, failures, syncedAt: isWhole ? standing.now : standing.syncedAt }, reason);
  pushes.inc({ outcome: failures > 0 ? 'failed' : 'pushed' });
  if (failures === 0) return isWhole ? 'finished' : 'more';
  log.warn({ mirror: mirror.name, failures, reason }, 'a mirror is behind');
  return { pauseMs: backOffMs(failures, settings.events.longestRetrySeconds * 1000, Math.random()) };
}

/** Gives the commands that the remote now reflects. One ref that cannot move does not hold up the rest. */
async function send(
  repo: Monorepo,
  remote: Remote,
  due: RefCommand[],
): Promise<{ done: RefCommand[]; reason?: string }> {
  const there = await remote.list();
  if (typeof there === 'string') return { done: [], reason: there };
  const [done, commands]: [RefCommand[], RefCommand[]] = [[], []];
  let foreign: ByteString | undefined;
  for (const command of due) {
    const found = there.get(command.ref) ?? ZERO;
    if (found === command.newId) done.push(command);
    else if (commands.length === REFS_IN_A_PUSH) continue;
    else if (await mayReplace(repo, found, command)) commands.push({ ...command, oldId: found });
    else foreign ??= command.ref;
  }
  const { moved, reason } = commands.length > 0 ? await remote.push(commands) : { moved: [], reason: undefined };
  const blocked = foreign && `${printable(foreign)} has commits there that the mirror did not put there`;
  return { done: [...done, ...moved], reason: reason ?? blocked };
}

/** What the remote has may go if the mirror put it there, or if it stays in the branch's history. */
async function mayReplace({ store }: Monorepo, found: Oid, { ref, oldId, newId }: RefCommand): Promise<boolean> {
  if (found === ZERO || found === oldId) return true;
  if (newId === ZERO || !ref.startsWith(BRANCHES)) return false;
  return (await store.tryGit(['merge-base', '--is-ancestor', found, newId])).exitCode === 0;
}

export function describeMirrors(repo: Monorepo): Promise<MirrorReport[]> {
  return Promise.all(
    repo.settings.mirrors.map(async (mirror) => {
      const { name, url } = mirror;
      const { path, due, syncedAt, failures, lastError, lastErrorAt } = await standingOf(repo, mirror);
      const lagSeconds = due.length > 0 ? await ageOfNextChange(repo.db, path, syncedAt) : 0;
      const behind = due.length;
      return { name, path, url, behind, lagSeconds, failures: behind > 0 ? failures : 0, lastError, lastErrorAt };
    }),
  );
}

export async function diagnoseMirrors(repo: Monorepo): Promise<Check[]> {
  return (await describeMirrors(repo)).map(({ name, behind, lagSeconds, failures, lastError }) => {
    const lag = behind === 0 ? 'up to date' : `${Math.ceil(lagSeconds)} s behind`;
    const hint = 'Pushes land as usual. Mend the cause, and the mirror catches up by itself: trunkline mirror list';
    return failures === 0 ? passed(`mirror ${name}`, lag) : failedCheck(`mirror ${name}`, `${lag}: ${lastError}`, hint);
  });
}

/** Call it before metrics are read. */
export async function measureMirrors(repo: Monorepo): Promise<void> {
  mirrorLag.set(Math.max(0, ...(await describeMirrors(repo)).map(({ lagSeconds }) => lagSeconds)));
}
