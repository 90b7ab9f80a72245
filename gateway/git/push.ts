import type { Context } from 'koa';
import { deny, denyProposer, type Requester } from '../../core/access';
import { importedName } from '../../core/imports';
import { BRANCHES } from '../../core/mounts';
import { newAddress } from '../../core/moves';
import { isBelow, type RepoPath } from '../../core/paths';
import { parseProposalRef } from '../../core/proposals/rules';
import {
  IMPORT_REF,
  MAIN,
  parsePushOptions,
  rootPush,
  soleCommand,
  unknownRef,
  type RefCommand,
} from '../../core/push';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { isDatabaseUnavailable } from '../../db/connection';
import { findLikelyShared } from '../../db/proposals/lineage';
import { advertisePush } from '../../git/advertisement';
import { ByteReader } from '../../git/byte-reader';
import { ProtocolError } from '../../git/pkt-line';
import { readPushRequest } from '../../git/push-request';
import { isOnlyBranchesAndTags } from '../../monorepo/branches/record';
import { readStanding } from '../../monorepo/branches/rules';
import { findPushedMount, recordMountPush } from '../../monorepo/mounts/record';
import { judgeTip } from '../../monorepo/push/check';
import { recordPush, type DirectPush } from '../../monorepo/push/record';
import { refsFor } from '../../monorepo/scopes/fetch';
import { TAG_PREFIX } from '../../monorepo/tags/tags';
import type { Gateway } from '../auth';
import { publicAddress } from '../pages';
import { orProblem } from '../problem';
import { bodyChunks, closeSignal } from '../request';
import { keepTurn, refusalForGit } from '../turns';
import { PROPOSALS, proposeToBranch, pushBranches } from './branches';
import { importRefs, proposeIfDiverged } from './import';
import { answerWith, storePack, type IncomingPush } from './incoming';
import { pushProposal } from './propose';
import { PushReport } from './report';

/** Git reads no answer until it has sent everything, so the rest of a refused pack is discarded, up to this much. */
const MOST_DISCARDED_BYTES = 4 * 1024 ** 3;

/** The operation may have been recorded just before the fault, so neither is a refusal for good. */
const DATABASE_LOST = refusal(
  'OUTCOME_UNKNOWN',
  'The server lost its database during this push, which may still take effect.',
  'Try again in a moment: a repeat never takes effect twice.',
);
const SERVER_FAILED = { ...DATABASE_LOST, message: 'The server failed during this push, which may still take effect.' };

async function requirePusher({ auth }: Gateway, ctx: Context, path: RepoPath): Promise<Requester> {
  const requester = await auth.requireAt(ctx, ['push'], path);
  orProblem(denyProposer(requester, path));
  return requester;
}

export async function advertiseForPush(gateway: Gateway, ctx: Context, path: RepoPath): Promise<void> {
  const { repo } = gateway;
  const requester = await requirePusher(gateway, ctx, path);
  // Refusing here saves the client from sending its pack in vain.
  gateway.turns.inFlight.requireRoom();
  const [{ refs }, shared] = await Promise.all([
    refsFor(repo, requester, path, isBelow(repo.settings.importDir, path) ? undefined : [BRANCHES, TAG_PREFIX]),
    findLikelyShared(repo.db, path, requester.name),
  ]);
  const haves = shared.filter((id) => !refs.some((ref) => ref.id === id));
  ctx.body = Buffer.from(advertisePush(refs, haves, !isLimited(requester)), 'latin1');
}

export async function servePush(gateway: Gateway, ctx: Context, path: RepoPath, named: RepoPath): Promise<void> {
  const { repo } = gateway;
  const requester = await requirePusher(gateway, ctx, path);
  const body = new ByteReader(bodyChunks(ctx, (cause) => new ProtocolError(cause)));
  const request = await readPushRequest(body, repo.settings.limits.bodyBytes);
  if (request.commands.length === 0) {
    ctx.body = Buffer.alloc(0);
    return;
  }
  const report = new PushReport(ctx, request, requester);
  if (named !== path) report.lastWords = newAddress(named, path, publicAddress(ctx, repo.settings));
  let refused: Refusal | undefined;
  try {
    refused = await keepTurn(gateway.turns.inFlight).then(
      () => route({ ...request, ctx, repo, path, requester, body, report, signal: closeSignal(ctx) }),
      (error: unknown) => refusalForGit(repo, ctx, error),
    );
  } catch (error) {
    // Git waits for ever on an answer that has begun and ends with no report.
    const isLost = isDatabaseUnavailable(error);
    if (!isLost && !ctx.headerSent) throw error;
    repo.log[isLost ? 'warn' : 'error']({ err: error, path }, 'a push failed');
    await discard(body);
    return report.fail(isLost ? DATABASE_LOST : SERVER_FAILED);
  }
  if (!refused) return;
  await discard(body);
  repo.log.debug({ path, requester: requester.name, code: refused.code }, 'refused a push');
  report.refuse(refused);
}

async function route(push: IncomingPush): Promise<Refusal | undefined> {
  if (isBelow(push.repo.settings.importDir, push.path)) return pushToMount(push);
  if (push.commands.every(({ ref }) => importedName(ref))) return importRefs(push);
  const standing = isOnlyBranchesAndTags(push.commands) && (await readStanding(push.repo.db, push.path, push.commands));
  if (standing && standing.rules.areOn) return pushBranches(push, standing);
  const command = soleCommand(push.path, push.commands);
  if (isRefusal(command)) return command;
  const proposed = parseProposalRef(command.ref);
  if (proposed) return isRefusal(proposed) ? proposed : pushProposal(push, command, proposed.topic);
  if (command.ref === MAIN) {
    return push.repo.settings.pushPolicy === 'review'
      ? pushProposal(push, command)
      : pushDirectly(push, 'push', command);
  }
  if (command.ref === IMPORT_REF) return pushDirectly(push, 'import', command);
  return command.ref.startsWith(PROPOSALS) ? proposeToBranch(push, command) : unknownRef(push.path, command.ref);
}

/** `git push origin main`, or for an import `git push origin HEAD:refs/import/main`. */
async function pushDirectly(
  push: IncomingPush,
  kind: DirectPush['kind'],
  command: RefCommand,
): Promise<Refusal | undefined> {
  const { repo, path, requester } = push;
  const options = parsePushOptions(push.options, kind === 'push' ? ['fence'] : ['fence', 'merge']);
  if (isRefusal(options)) return options;
  const refused = kind === 'push' ? (rootPush(path) ?? deny(requester, 'push', path)) : deny(requester, 'admin', path);
  if (refused) return refused;
  const direct = { kind, path, requester: requester.name, command, fence: options.fence, merge: options.merge };
  const strictness = kind === 'push' ? 'strict' : 'history';
  const outcome = await answerWith(
    push,
    await storePack(
      push,
      strictness,
      async (db) => (await judgeTip(repo.store, command.newId)) ?? recordPush(repo, db, direct),
    ),
  );
  return options.merge ? proposeIfDiverged(push, command, outcome, options.fence) : outcome;
}

/** Any push to a path below `importDir`. */
async function pushToMount(push: IncomingPush): Promise<Refusal | undefined> {
  const options = parsePushOptions(push.options, ['fence']);
  if (isRefusal(options)) return options;
  const mount = await findPushedMount(push.repo, push);
  if (isRefusal(mount)) return mount;
  const recorded = await storePack(push, 'history', (db) => recordMountPush(push.repo, db, push, mount, options.fence));
  return answerWith(push, recorded);
}

async function discard(body: ByteReader): Promise<void> {
  let discarded = 0;
  for await (const chunk of body.rest()) if ((discarded += chunk.length) > MOST_DISCARDED_BYTES) return;
}
