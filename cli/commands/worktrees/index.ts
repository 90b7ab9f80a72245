import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { oneLine } from '../../../core/text';
import type { ChangedAnswer, MergedAnswer } from '../../../gateway/api/worktrees/changes';
import type { InspectedAnswer, WorktreeAnswer } from '../../../gateway/api/worktrees/describe';
import { clientCommand, connect, fields, print, table, wholeNumber, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { commandOnOne } from './find';
import { addLandCommand } from './land';

type Flags<Own> = ClientFlags & Partial<Own>;
type HolderFlags = Flags<{ holder: string; ttl: number }>;

const HOLDER = ['--holder <name>', "tells apart agents that share a token (default: the token's name)"] as const;

export function addWorktreeCommands(program: Command): void {
  const parent = program.command('worktree').description('give each agent a checkout and a branch of its own');
  addCreate(parent);
  addReads(parent);
  addLease(parent);
  addMerges(parent);
  addLandCommand(parent);
  addArchive(parent);
}

function printChange<T extends ChangedAnswer>(flags: ClientFlags, answer: T, forPeople: (answer: T) => string): void {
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
      printChange(
        flags,
        await api.post<ChangedAnswer>('/worktrees', body, flags.idempotencyKey),
        ({ directory }) => directory,
      );
    });
}

function dirtOf({ status, problem, state }: InspectedAnswer): string {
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
      const items = await connect(flags).all<InspectedAnswer>('/worktrees', { path, owner, archived, limit: 100 });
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

  commandOnOne(parent, ['status', 'show one worktree', 'fix-login'], async (api, { id }, flags) => {
    print(flags, await api.get<InspectedAnswer>(`/worktrees/${id}`), (found) => {
      const { directory, host, owner, branch, base, holder, heldUntil, status, saved } = found;
      const { ahead, behind, unlanded } = status ?? {};
      const elsewhere = status && status.checkedOut !== branch ? (status.checkedOut ?? status.head) : null;
      const held = holder && `by ${holder} until ${heldUntil}`;
      const place = { id, directory, host, owner, branch, 'checked out': elsewhere, base };
      return fields({ ...place, held, ahead, behind, unlanded, files: dirtOf(found), restore: saved?.restore });
    });
  });
}

function addLease(parent: Command): void {
  commandOnOne<HolderFlags>(
    parent,
    ['hold', "take or renew a worktree's lease", 'fix-login --ttl 3600'],
    async (api, { id }, flags) => {
      const held = await api.post<WorktreeAnswer>(`/worktrees/${id}/hold`, {
        holder: flags.holder,
        ttlSeconds: flags.ttl,
      });
      print(flags, held, ({ holder, branch, heldUntil }) => `${holder} holds ${branch} until ${heldUntil}.`);
    },
  )
    .option(...HOLDER)
    .option('--ttl <seconds>', 'how long the lease lasts (default: 900)', wholeNumber);

  commandOnOne<HolderFlags>(
    parent,
    ['release', "give up a worktree's lease", 'fix-login'],
    async (api, { id }, flags) => {
      const released = await api.post<WorktreeAnswer>(`/worktrees/${id}/release`, { holder: flags.holder });
      print(flags, released, ({ branch }) => `Nobody holds ${branch}.`);
    },
  ).option(...HOLDER);
}

function addMerges(parent: Command): void {
  const verbs = { update: "merge a worktree's base into it", merge: "merge a worktree's branch into its base" };
  for (const [verb, description] of Object.entries(verbs)) {
    commandOnOne<HolderFlags>(parent, [verb, description, 'fix-login'], async (api, { id }, flags) => {
      const answer = await api.post<MergedAnswer>(`/worktrees/${id}/${verb}`, { holder: flags.holder });
      printChange(
        flags,
        answer,
        ({ merged, head }) => `Merged ${merged.slice(0, 12)}. The branch is at ${head.slice(0, 12)}.`,
      );
    }).option(...HOLDER);
  }
}

function addArchive(parent: Command): void {
  const description = 'remove a worktree and its branch, unless work would be lost';
  commandOnOne<Flags<{ force: boolean; discardIgnored: boolean }>>(
    parent,
    ['archive', description, 'fix-login'],
    async (api, { id }, flags) => {
      const { force, discardIgnored } = flags;
      const answer = await api.post<ChangedAnswer>(`/worktrees/${id}/archive`, { force, discardIgnored });
      printChange(flags, answer, ({ branch, saved }) =>
        saved
          ? `Archived ${branch}. Its work is saved in ${saved.ref}. To get it back:\n  ${saved.restore}`
          : `Archived ${branch}.`,
      );
    },
  )
    .option('--force', 'save unsaved commits and files under a ref, and print how to get them back')
    .option('--discard-ignored', 'delete ignored files for good');
}
