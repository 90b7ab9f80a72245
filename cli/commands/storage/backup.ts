import { resolve } from 'node:path';
import type { Command } from 'commander';
import { UserError } from '../../../core/user-error';
import type { Settings } from '../../../runtime/settings';
import type { Show } from '../../backup/backup';
import type { Manifest } from '../../backup/manifest';
import { fields, print } from '../../client/command';
import { inUnits } from '../../client/format';
import { ProgressLine } from './progress';

interface LocalFlags {
  config?: string;
  data?: string;
  json?: boolean;
}

type Job = (settings: Settings, directory: string, show: Show) => Promise<Manifest>;

/** These work on the server's files and database, not through its API. Their modules load only when they run. */
export function addBackupCommands(program: Command): void {
  const add = (usage: string, description: string, help: string): Command =>
    program
      .command(usage)
      .description(description)
      .option('--config <file>', "the server's settings")
      .option('--data <dir>', "the server's data directory (default: .trunkline)")
      .option('--json', 'print JSON, for programs')
      .addHelpText('after', `\nFor an outside PostgreSQL, set DATABASE_URL as for the server.\n${help}`);

  add(
    'backup <directory>',
    'copy the database, objects, LFS objects and keys into an empty directory, while pushes go on',
    'A backup holds the signing key and the admin token: keep it private.\n\n' +
      'Example:\n  trunkline backup /backups/monday --data /srv/trunkline',
  ).action(async (directory: string, flags: LocalFlags) => {
    await perform((await import('../../backup/backup.js')).backUp, directory, flags);
  });

  add(
    'restore <directory>',
    'fill an empty data directory and database from a backup',
    'Afterwards start the server, and run `trunkline verify`.\n\n' +
      'Example:\n  trunkline restore /backups/monday --data /srv/restored',
  ).action(async (directory: string, flags: LocalFlags) => {
    await perform((await import('../../backup/restore.js')).restore, directory, flags);
  });
}

async function perform(job: Job, directory: string, flags: LocalFlags): Promise<void> {
  const { loadSettings } = await import('../../../runtime/settings/index.js');
  const settings = loadSettings({ data: flags.data }, flags.config);
  const backup = resolve(directory);
  const { startedAt, files, bytes } = await ProgressLine.during((line) =>
    job(settings, backup, (text) => line.show(text)),
  ).catch((error: NodeJS.ErrnoException) => {
    // A full disk or a wrong path is the user's to mend, and the system's message names it.
    throw error.syscall ? new UserError(error.message) : error;
  });
  print(flags, { backup, data: settings.data, startedAt, files, bytes }, () =>
    fields({ Backup: backup, Data: settings.data, 'As of': startedAt, Copied: `${files} files, ${inUnits(bytes)}` }),
  );
}
