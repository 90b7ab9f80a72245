import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { NO_PATH_LIMITS, parsePath, type RepoPath } from '../../../core/paths';
import { isRefusal, refusal } from '../../../core/refusal';
import { UserError } from '../../../core/user-error';
import type { WorktreeAnswer } from '../../../gateway/api/worktrees/describe';
import type { Api } from '../../client/api';
import { print, type ClientFlags } from '../../client/command';
import { gitUrl, pushTo, tryUserGit } from '../../client/git';
import { parseUrl } from '../../client/locate';
import { EXIT, exitCodeOfPush, RefusedError } from '../../exit';
import { commandOnOne } from './find';

interface LandFlags extends ClientFlags {
  path?: string;
  wait?: boolean;
}

interface Outcome {
  state?: string;
  landedCommit?: string | null;
}

export function addLandCommand(parent: Command): void {
  commandOnOne(
    parent,
    ['land', "offer a worktree's branch as a proposal, with your own token", 'fix-login --wait'],
    land,
  )
    .option('--path <path>', "the monorepo directory to offer it to (default: the worktree's, or its origin's)")
    .option('--wait', 'if policy blocks it, wait until it lands');
}

async function land(api: Api, worktree: WorktreeAnswer, flags: LandFlags): Promise<void> {
  const { id, directory: cwd, branch, host } = worktree;
  if (!existsSync(cwd)) throw new UserError(`There is no ${cwd} here. Run this on ${host}.`);
  const server = api.location;
  const path = await targetOf(api, worktree, flags.path);
  // The topic ties every land of this worktree to one proposal, even after an amend.
  const refspec = `refs/heads/${branch}:refs/for/main/${branch}-${id.slice(0, 8)}`;
  const { ok, operationIds, code } = await pushTo(gitUrl(server, path), refspec, flags.wait ? ['wait'] : [], {
    cwd,
    server,
  });
  const operationId = operationIds.at(-1);
  const outcome = ok && operationId ? await api.get<Outcome>(`/operations/${operationId}`) : {};
  const { state = ok ? 'done' : 'failed', landedCommit } = outcome;
  print(flags, { id, path, state, landedCommit, operationId, code }, () => {
    if (!ok) return `${branch} did not land (${code}).`;
    return state === 'done' ? `Landed ${branch} at ${path}.` : `${branch} is proposed, and lands once policy allows.`;
  });
  if (!ok) process.exitCode = exitCodeOfPush(code);
  else if (state !== 'done') process.exitCode = EXIT.blocked;
}

async function targetOf(api: Api, worktree: WorktreeAnswer, given: string | undefined): Promise<RepoPath> {
  const text = given ?? worktree.path ?? (await originPath(api, worktree.directory));
  const noTarget = refusal(
    'NO_LANDING_PATH',
    `${worktree.repo} is not a clone from ${api.location.url}.`,
    `Name a monorepo directory: trunkline worktree land ${worktree.id} --path PATH`,
    `Or merge the branch into its base: trunkline worktree merge ${worktree.id}`,
  );
  const path = text === undefined ? noTarget : parsePath(text, NO_PATH_LIMITS);
  if (isRefusal(path)) throw new RefusedError(path);
  return path;
}

async function originPath({ location }: Api, cwd: string): Promise<string | undefined> {
  const origin = parseUrl((await tryUserGit(['config', 'remote.origin.url'], { cwd })).stdout.trim());
  return origin?.url === location.url ? origin.clonePath : undefined;
}
