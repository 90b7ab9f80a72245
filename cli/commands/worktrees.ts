import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import type { Answer, Body } from '../../client';
import { NO_PATH_LIMITS, parsePath, type RepoPath } from '../../core/paths';
import { isRefusal, refusal, RefusedError } from '../../core/refusal';
import { EXIT } from '../../core/refusal-codes';
import { oneLine } from '../../core/text';
import { UserError } from '../../core/user-error';
import { clientCommand, connect, print, wholeNumber, type Api, type ClientFlags } from '../client/command';
import { examples, fields, table } from '../client/format';
import { exitCodeOfPush, gitUrl, pushTo, tryUserGit } from '../client/git';
import { parseUrl } from '../client/locate';

type Worktree = Answer<'GET /worktrees/:id'>;
type Flags<Own> = ClientFlags & Partial<Own>;
type Action<Given> = (api: Api, worktree: Worktree, flags: Given) => Promise<void>;
type HolderFlags = Flags<{ holder: string; ttl: number }>;

const ID = /^[0-9a-f]{20}$/;
const HOLDER = ['--holder <name>', "tells apart agents that share a token (default: the token's name)"] as const;

export function addWorktreeCommands(program: Command): void {
  const parent = program.command('worktree').description('give each agent a checkout and a branch of its own');
  addCreate(parent);
  addReads(parent);
  addChanges(parent);
}

function printChange<T extends { notes: string[] }>(
  flags: ClientFlags,
  answer: T,
  forPeople: (answer: T) => string,
): void {
  if (!flags.json) for (const note of answer.notes) console.error(oneLine(note));
  print(flags, answer, forPeople);
}

function addCreate(parent: Command): void {
  type CreateFlags = Flags<Record<'path' | 'repo' | 'base' | 'host' | 'idempotencyKey', string>>;
  clientCommand(parent, 'create <name>', 'make a worktree on a new branch, and print its directory')
    .option('--path <path>', "a directory of the monorepo (default: this clone's)")
    .addOption(new Option('--repo <dir>', 'an existing checkout under a worktree root').conflicts('path'))
    .option('--base <revision>', "where the branch starts (default: main, or the checkout's HEAD)")
    .option('--host <host>', 'the host to make it on, if there are several')
    .option('--idempotency-key <key>', 'a repeat with this key gets the same worktree')
    .addHelpText('after', '\nExample:\n  cd "$(trunkline worktree create fix-login --path /services/api)"')
    .action(async (name: string, flags: CreateFlags, command: Command) => {
      const api = connect(flags);
      const source = flags.repo ? { repo: resolve(flags.repo) } : { path: flags.path ?? api.location.clonePath };
      if (!source.repo && !source.path) command.error('error: give --path or --repo');
      const body = { name, ...source, base: flags.base, host: flags.host };
      const made = await api.call('POST /worktrees', { body, idempotencyKey: flags.idempotencyKey });
      printChange(flags, made, ({ directory }) => directory);
    });
}

function dirtOf({ status, problem, state }: Worktree): string {
  if (!status || state !== 'active') return problem ?? state;
  const { unfinished, modified, untracked } = status;
  const parts = [
    unfinished && `${unfinished} in progress`,
    modified && `${modified} modified`,
    untracked && `${untracked} untracked`,
  ];
  return parts.filter(Boolean).join(', ') || 'clean';
}

function addReads(parent: Command): void {
  clientCommand(parent, 'list', 'list worktrees, with their dirt and their commits ahead, behind and not yet landed')
    .option('--path <path>', 'only those of this monorepo directory')
    .option('--owner <token>', "only this token's")
    .option('--archived', 'list archived ones instead')
    .addHelpText('after', examples('worktree list --path /services/api'))
    .action(async (flags: Flags<{ path: string; owner: string; archived: boolean }>) => {
      const { path, owner, archived } = flags;
      // Short pages, since the host runs git for every item.
      const items = await connect(flags).all('GET /worktrees', { query: { path, owner, archived, limit: 100 } });
      print(flags, { items }, () =>
        table(items, {
          id: ({ id }) => id,
          branch: ({ branch }) => branch,
          of: ({ path, repo }) => path ?? repo,
          holder: ({ holder }) => holder,
          ahead: ({ status }) => status?.ahead,
          behind: ({ status }) => status?.behind,
          unlanded: ({ status }) => status?.unlanded,
          files: dirtOf,
        }),
      );
    });

  commandOnOne(parent, ['status', 'show one worktree'], async (api, { id }, flags) => {
    print(flags, await api.call('GET /worktrees/:id', { params: { id } }), (found) => {
      const { directory, host, owner, branch, base, holder, heldUntil, status, saved } = found;
      const { ahead, behind, unlanded } = status ?? {};
      const elsewhere = status && status.checkedOut !== branch ? (status.checkedOut ?? status.head) : null;
      const held = holder && `by ${holder} until ${heldUntil}`;
      const place = { id, directory, host, owner, branch, 'checked out': elsewhere, base };
      return fields({ ...place, held, ahead, behind, unlanded, files: dirtOf(found), restore: saved?.restore });
    });
  });
}

function addChanges(parent: Command): void {
  commandOnOne(parent, ['hold', "take or renew a worktree's lease", 'fix-login --ttl 3600'], hold)
    .option(...HOLDER)
    .option('--ttl <seconds>', 'how long the lease lasts (default: 900)', wholeNumber);
  commandOnOne(parent, ['release', "give up a worktree's lease"], release).option(...HOLDER);
  commandOnOne(parent, ['update', "merge a worktree's base into it"], merging('update')).option(...HOLDER);
  commandOnOne(parent, ['merge', "merge a worktree's branch into its base"], merging('merge')).option(...HOLDER);
  const offer = "offer a worktree's branch as a proposal, with your own token";
  commandOnOne(parent, ['land', offer, 'fix-login --wait'], land)
    .option('--path <path>', "the monorepo directory to offer it to (default: the worktree's, or its origin's)")
    .option('--wait', 'if policy blocks it, wait until it lands');
  commandOnOne(parent, ['archive', 'remove a worktree and its branch, unless work would be lost'], archive)
    .option('--force', 'save unsaved commits and files under a ref, and print how to get them back')
    .option('--discard-ignored', 'delete ignored files for good');
}

async function hold(api: Api, { id }: Worktree, flags: HolderFlags): Promise<void> {
  const body = { holder: flags.holder, ttlSeconds: flags.ttl };
  const held = await api.call('POST /worktrees/:id/hold', { params: { id }, body });
  print(flags, held, ({ holder, branch, heldUntil }) => `${holder} holds ${branch} until ${heldUntil}.`);
}

async function release(api: Api, { id }: Worktree, flags: HolderFlags): Promise<void> {
  const released = await api.call('POST /worktrees/:id/release', { params: { id }, body: { holder: flags.holder } });
  print(flags, released, ({ branch }) => `Nobody holds ${branch}.`);
}

function merging(verb: 'update' | 'merge'): Action<HolderFlags> {
  return async (api, { id }, flags) => {
    const answer = await api.call(`POST /worktrees/:id/${verb}`, { params: { id }, body: { holder: flags.holder } });
    const [merged, head] = [answer.merged.slice(0, 12), answer.head.slice(0, 12)];
    printChange(flags, answer, () => `Merged ${merged}. The branch is at ${head}.`);
  };
}

async function archive(api: Api, { id }: Worktree, flags: Flags<Body<'POST /worktrees/:id/archive'>>): Promise<void> {
  const body = { force: flags.force, discardIgnored: flags.discardIgnored };
  const answer = await api.call('POST /worktrees/:id/archive', { params: { id }, body });
  const { branch, saved } = answer;
  const restore = saved ? ` Its work is saved in ${saved.ref}. To get it back:\n  ${saved.restore}` : '';
  printChange(flags, answer, () => `Archived ${branch}.${restore}`);
}

/** Finds a worktree by its id or its name or, given neither, by the current directory. */
async function findWorktree(api: Api, given: string | undefined): Promise<Worktree> {
  if (given && ID.test(given))
    return api.call('GET /worktrees/:id', { params: { id: given }, query: { status: false } });
  const filter = given
    ? { name: given }
    : { directory: (await tryUserGit(['rev-parse', '--show-toplevel'])).stdout.trimEnd() || process.cwd() };
  const [only, ...others] = (await api.call('GET /worktrees', { query: { ...filter, status: false } })).items;
  if (only && others.length === 0) return only;
  const hint = 'Give an id from: trunkline worktree list';
  if (only) throw new RefusedError(refusal('AMBIGUOUS_NAME', `Several worktrees are named ${only.branch}.`, hint));
  const message = given ? `No worktree is named ${oneLine(given)}.` : 'This directory is in no managed worktree.';
  throw new RefusedError(refusal('NOT_FOUND', message, hint));
}

/** Adds a command that acts on one worktree. */
function commandOnOne<Flags extends ClientFlags>(
  parent: Command,
  [name, description, example = 'fix-login']: [string, string, string?],
  act: Action<Flags>,
): Command {
  return clientCommand(parent, name, description)
    .argument('[worktree]', 'its id or name (default: the one that holds the current directory)')
    .addHelpText('after', examples(`worktree ${name} ${example}`))
    .action(async (given: string | undefined, flags: Flags) => {
      const api = connect(flags);
      await act(api, await findWorktree(api, given), flags);
    });
}

async function land(api: Api, worktree: Worktree, flags: Flags<{ path: string; wait: boolean }>): Promise<void> {
  const { id, directory: cwd, branch, host } = worktree;
  if (!existsSync(cwd)) throw new UserError(`There is no ${cwd} here. Run this on ${host}.`);
  const server = api.location;
  const path = await targetOf(api, worktree, flags.path);
  // The topic ties every land of this worktree to one proposal, even after an amend.
  const refspec = `refs/heads/${branch}:refs/for/main/${branch}-${id.slice(0, 8)}`;
  const options = flags.wait ? ['wait'] : [];
  const { ok, operationIds, code } = await pushTo(gitUrl(server, path), refspec, options, { cwd, server });
  const operationId = operationIds.at(-1);
  const outcome =
    ok && operationId ? await api.call('GET /operations/:id', { params: { id: operationId } }) : undefined;
  const { state = ok ? 'done' : 'failed', landedCommit } = outcome ?? {};
  print(flags, { id, path, state, landedCommit, operationId, code }, () => {
    if (!ok) return `${branch} did not land (${code}).`;
    return state === 'done' ? `Landed ${branch} at ${path}.` : `${branch} is proposed, and lands once policy allows.`;
  });
  if (!ok) process.exitCode = exitCodeOfPush(code);
  else if (state !== 'done') process.exitCode = EXIT.blocked;
}

async function targetOf(api: Api, worktree: Worktree, given: string | undefined): Promise<RepoPath> {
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
