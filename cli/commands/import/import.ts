import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { BRANCHES } from '../../../core/mounts';
import { isBelow, NO_PATH_LIMITS, parsePath, type RepoPath } from '../../../core/paths';
import { IMPORT_REF, MAIN } from '../../../core/push';
import { isRefusal, RefusedError } from '../../../core/refusal';
import { EXIT } from '../../../core/refusal-codes';
import { counted, oneLine } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import { clientCommand, connect, print, type ClientFlags } from '../../client/command';
import { exitCodeOfPush, gitUrl, pushTo, tryUserGit, userGit, type Pushed } from '../../client/git';
import type { Location } from '../../client/locate';
import { importRefs, type RefsImported } from './refs';

interface ImportFlags extends ClientFlags {
  at: string;
  branch: string;
  skipLfs?: true;
  onlyMain?: true;
  merge: boolean;
}

const ALL_REFS = ['--branches', '--tags'];

const EXAMPLES = `
Below the server's importDir, it makes or updates a mounted repository with all the source's branches and tags.

Examples:
  trunkline import ~/src/shop --at /services/shop
  trunkline import ~/src/zlib --at /third-party/zlib`;

export function addImportCommands(program: Command): void {
  clientCommand(program, 'import <source>', "bring in a repository's history whole, from a directory or a URL")
    .option('--at <path>', 'the directory to put it in: absent, empty, or imported from this source', '/')
    .option('--branch <name>', 'the branch or commit to import', 'HEAD')
    .option('--only-main', "leave the source's tags and other branches behind")
    .option('--no-merge', 'if the directory has changed since the last import, refuse, and propose no merge')
    .option('--skip-lfs', "leave the source's Git LFS objects behind")
    .addHelpText('after', EXAMPLES)
    .action(async (source: string, flags: ImportFlags) => {
      const path = parsePath(flags.at, NO_PATH_LIMITS);
      if (isRefusal(path)) throw new RefusedError(path);
      if (existsSync(source)) return importFrom({ cwd: source, isCopy: false }, path, flags);
      const copy = await mkdtemp(join(tmpdir(), 'trunkline-import-'));
      try {
        await userGit(['clone', '--bare', '--', source, copy], { show: true });
        await importFrom({ cwd: copy, isCopy: true }, path, flags);
      } finally {
        await rm(copy, { recursive: true, force: true });
      }
    });
}

async function importFrom(
  { cwd, isCopy }: { cwd: string; isCopy: boolean },
  path: RepoPath,
  flags: ImportFlags,
): Promise<void> {
  const api = connect(flags);
  const server = api.location;
  const url = gitUrl(server, path);
  const commit = await findCommit(cwd, flags.branch);
  const { importDir } = await api.call('GET /mounts', { query: { limit: 1 } });
  const isMount = isBelow(importDir as RepoPath, path);
  const hasLfs = !flags.skipLfs && (await usesLfs(cwd, isMount ? ALL_REFS : [commit]));
  if (hasLfs) await importLfs({ cwd, isCopy, commit: isMount ? undefined : commit, server, url });
  // Else the source's pre-push hook would upload them again, perhaps to another server.
  process.env.GIT_LFS_SKIP_PUSH = '1';

  const pushes: Pushed[] = [];
  const refspecs = isMount ? await mountRefspecs(cwd, flags.branch, commit) : [`${commit}:${IMPORT_REF}`];
  const options = flags.merge && !isMount ? ['merge'] : [];
  for (const refspec of flags.onlyMain ? refspecs.slice(0, 1) : refspecs) {
    if (pushes.every(({ ok }) => ok)) pushes.push(await pushTo(url, refspec, options, { cwd, server }));
  }
  const code = pushes.at(-1)?.code;
  const [operationId] = pushes.flatMap(({ operationIds }) => operationIds);
  const proposalId = Number(/^remote: proposal (\d+)/m.exec(pushes[0]?.stderr ?? '')?.[1]) || undefined;
  const waits =
    !code &&
    proposalId !== undefined &&
    (await api.call('GET /proposals/:id', { params: { id: proposalId } })).state !== 'integrated';
  const sendLfs = async (): Promise<void> => {
    if (hasLfs || (!flags.skipLfs && (await usesLfs(cwd, [...ALL_REFS, `^${commit}`]))))
      await importLfs({ cwd, isCopy, commit: undefined, server, url });
  };
  const hasRefs = operationId && !code && !isMount && !flags.onlyMain;
  // Git follows a directory that has moved, and the API does not.
  const at = hasRefs ? (await api.call('GET /operations/:id', { params: { id: operationId } })).path : path;
  const refs = hasRefs ? await importRefs(api, at as RepoPath, { cwd, branch: flags.branch, sendLfs }) : undefined;
  print(flags, { imported: !code && !waits, path: at, commit, operationId, proposalId, code, ...refs }, () => {
    if (code) return `The import did not succeed (${code}).`;
    const done = `${isMount ? 'Mounted' : 'Imported'} ${commit} at ${at}.`;
    const waiting = `Proposal ${proposalId} waits to merge ${commit} into ${at}. Import again once it has, for its tags.`;
    return [waits ? waiting : done, ...(refs ? refLines(refs) : [])].join('\n');
  });
  if (code ?? waits) process.exitCode = code ? exitCodeOfPush(code) : EXIT.blocked;
}

function refLines({ tags, branches, left }: RefsImported): string[] {
  const brought = `With it came ${counted(tags, 'tag')} and ${branches} other branch${branches === 1 ? '' : 'es'}.`;
  const reasons = [...new Set(left.map(({ reason }) => reason))];
  const leftFor = (why: string): string[] =>
    left.filter(({ reason }) => reason === why).map(({ ref }) => `  ${oneLine(ref)}`);
  return [
    ...(tags + branches > 0 ? [brought] : []),
    ...reasons.flatMap((why) => [`Left behind. ${oneLine(why)}`, ...leftFor(why)]),
  ];
}

async function findCommit(cwd: string, branch: string): Promise<string> {
  if ((await userGit(['rev-parse', '--is-shallow-repository'], { cwd })) === 'true') {
    throw new UserError('The source is a shallow clone. Complete it first: git fetch --unshallow');
  }
  const tip = await tryUserGit(['rev-parse', '--verify', '--end-of-options', `${branch}^{commit}`], { cwd });
  if (!tip.ok) throw new UserError(`The source has no commit at ${branch}. Name a branch with --branch.`);
  return tip.stdout.trim();
}

/** The chosen branch goes first and alone, which makes it the default. A tag or a bare commit becomes main. */
async function mountRefspecs(cwd: string, branch: string, commit: string): Promise<string[]> {
  const name = await userGit(['rev-parse', '--verify', '--symbolic-full-name', '--end-of-options', branch], { cwd });
  const hasTags = (await userGit(['for-each-ref', '--count=1', 'refs/tags'], { cwd })) !== '';
  return [
    ...(name.startsWith(BRANCHES) ? [`${name}:${name}`, `${BRANCHES}*:${BRANCHES}*`] : [`${commit}:${MAIN}`]),
    ...(hasTags ? ['refs/tags/*:refs/tags/*'] : []),
  ];
}

interface LfsImport {
  cwd: string;
  /** The source is a fresh copy, so its large files are still with its origin. */
  isCopy: boolean;
  /** Undefined for every branch and tag. */
  commit: string | undefined;
  server: Location;
  url: string;
}

const SKIP = 'Or import only the pointer files, with --skip-lfs.';

async function usesLfs(cwd: string, revisions: string[]): Promise<boolean> {
  const search = ['log', '-1', '--format=%H', '--full-history', '-Gfilter=lfs', ...revisions];
  return (await userGit([...search, '--', ':(top)*.gitattributes'], { cwd })) !== '';
}

/** Uploads every LFS object that the history names. It comes before the history, so no clone finds one missing. */
async function importLfs({ cwd, isCopy, commit, server, url }: LfsImport): Promise<void> {
  if (!(await tryUserGit(['lfs', 'version'])).ok) {
    throw new UserError(`The source keeps files in Git LFS, so install git-lfs. ${SKIP}`);
  }
  const refs = commit ? [commit] : [];
  if (isCopy && !(await tryUserGit(['lfs', 'fetch', '--all', 'origin', ...refs], { cwd })).ok) {
    throw new UserError(
      `Could not fetch all the source's LFS objects. See why with git lfs fetch --all in a clone. ${SKIP}`,
    );
  }
  // The source's own settings may name another LFS server.
  const config = [`lfs.url=${url}/info/lfs`, `lfs.pushurl=${url}/info/lfs`, `lfs.${url}/info/lfs.locksverify=false`];
  const push = [...config.flatMap((pair) => ['-c', pair]), 'lfs', 'push', '--all', url, ...refs];
  const { ok, stdout } = await tryUserGit(push, { cwd, server, show: true });
  process.stderr.write(stdout);
  if (!ok) {
    throw new UserError(
      `Could not upload the LFS objects, so their history was not imported. If the source lacks some, run git lfs fetch --all in it. ${SKIP}`,
    );
  }
  if ((await tryUserGit(['config', '--blob', `${commit ?? 'HEAD'}:.lfsconfig`, 'lfs.url'], { cwd })).ok) {
    console.error(
      'Clones will ask the LFS server named in .lfsconfig, not this one, until you remove lfs.url from that file.',
    );
  }
}
