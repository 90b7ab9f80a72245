import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { parsePath } from '../../core/paths';
import { IMPORT_REF } from '../../core/push-rules';
import { isRefusal } from '../../core/refusal';
import { UserError } from '../../core/user-error';
import { clientCommand, print, type ClientFlags } from '../client/command';
import { gitUrl, pushTo, tryUserGit, userGit } from '../client/git';
import { locateServer } from '../client/locate';
import { EXIT, RefusedError } from '../exit';

interface ImportFlags extends ClientFlags {
  at: string;
  branch: string;
}

export function addImportCommand(program: Command): void {
  clientCommand(program, 'import <source>', "bring in a repository's history whole, from a directory or a URL")
    .option('--at <path>', 'the directory to put it in, absent or empty', '/')
    .option('--branch <name>', 'the branch or commit to import', 'HEAD')
    .action(async (source: string, flags: ImportFlags) => {
      if (existsSync(source)) return importFrom(source, flags);
      const copy = await mkdtemp(join(tmpdir(), 'trunkline-import-'));
      try {
        await userGit(['clone', '--bare', '--', source, copy], { show: true });
        await importFrom(copy, flags);
      } finally {
        await rm(copy, { recursive: true, force: true });
      }
    });
}

async function importFrom(cwd: string, flags: ImportFlags): Promise<void> {
  const path = parsePath(flags.at, { pathBytes: Infinity, nesting: Infinity });
  if (isRefusal(path)) throw new RefusedError(path);
  const server = locateServer(flags);
  if ((await userGit(['rev-parse', '--is-shallow-repository'], { cwd })) === 'true') {
    throw new UserError('The source is a shallow clone. Complete it first: git fetch --unshallow');
  }
  const tip = await tryUserGit(['rev-parse', '--verify', '--end-of-options', `${flags.branch}^{commit}`], { cwd });
  if (!tip.ok) throw new UserError(`The source has no commit at ${flags.branch}. Name a branch with --branch.`);
  const commit = tip.stdout.trim();
  const { ok, operationIds, code } = await pushTo(gitUrl(server, path), `${commit}:${IMPORT_REF}`, [], { cwd, server });
  print(flags, { imported: ok, path, commit, operationId: operationIds[0], code }, () =>
    ok ? `Imported ${commit} at ${path}.` : `The import did not succeed (${code}).`,
  );
  if (!ok) process.exitCode = code === 'OUTCOME_UNKNOWN' ? EXIT.error : EXIT.refused;
}
