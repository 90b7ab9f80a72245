import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Answer } from '../../client';
import { counted } from '../../core/text';
import { UserError } from '../../core/user-error';
import type { Settings } from '../../runtime/settings';
import type { Show } from '../backup/backup';
import type { Manifest } from '../backup/manifest';
import { clientCommand, connect, print, wholeNumber, type Api, type ClientFlags } from '../client/command';
import { examples, fields, inUnits } from '../client/format';

const POLL_MS = 500;

export function addStorageCommands(program: Command): void {
  clientCommand(program, 'gc', 'delete the Git objects that nothing needs, while pushes go on (admin)')
    .option(
      '--grace <seconds>',
      'keep whatever is younger than this (default: storage.graceSeconds, a day)',
      wholeNumber,
    )
    .option('--dry-run', 'only count what would be deleted')
    .addHelpText('after', '\nLFS objects are never deleted.\n\nExample:\n  trunkline gc --grace 3600 --dry-run')
    .action(async (flags: ClientFlags & { grace?: number; dryRun?: boolean }) => {
      const api = connect(flags);
      const body = { graceSeconds: flags.grace, dryRun: flags.dryRun };
      print(flags, await withProgress(api, api.call('POST /gc', { body })), describeGc);
    });

  clientCommand(program, 'repack', 'pack loose objects and merge small packs now; it also runs on a schedule (admin)')
    .addHelpText('after', examples('repack'))
    .action(async (flags: ClientFlags) => {
      const api = connect(flags);
      const report = await withProgress(api, api.call('POST /repack'));
      print(flags, { ...report, store: await api.call('GET /storage') }, describeRepack);
    });
  addBackupCommands(program);
}

/** Shows what the server says of a job, until the request that runs it has its answer. */
export function withProgress<Report>(api: Api, running: Promise<Report>): Promise<Report> {
  return ProgressLine.during(async (line) => {
    let isRunning = true;
    const poll = async (): Promise<void> => {
      const { progress } = await api.call('GET /storage/progress');
      if (progress && isRunning) line.show(progress);
    };
    // A failed poll is ignored: the request itself reports whatever is wrong.
    const timer = setInterval(() => void poll().catch(() => undefined), POLL_MS);
    try {
      return await running;
    } finally {
      isRunning = false;
      clearInterval(timer);
    }
  });
}

function describeGc(report: Answer<'POST /gc'>): string {
  return fields({
    Reachable: `${counted(report.reachableObjects, 'object')}, all sound`,
    Spared: `${counted(report.sparedObjects, 'object')}, in use or within the grace of ${report.graceSeconds} s`,
    [report.dryRun ? 'Would delete' : 'Deleted']:
      `${counted(report.removedObjects, 'object')}, ${inUnits(report.removedBytes)}`,
  });
}

function describeRepack({ store, ...report }: Answer<'POST /repack'> & { store: Answer<'GET /storage'> }): string {
  return fields({
    Packed: counted(report.packedObjects, 'loose object'),
    Merged: counted(report.mergedPacks, 'pack'),
    Cleared: counted(report.clearedLeftovers, 'leftover'),
    Store: `${inUnits(store.bytes)} in ${counted(store.packs, 'pack')} and ${counted(store.looseObjects, 'loose object')}`,
  });
}

interface LocalFlags {
  config?: string;
  data?: string;
  json?: boolean;
}

type Job = (settings: Settings, directory: string, show: Show) => Promise<Manifest>;

/** These work on the server's files and database, not through its API. Their modules load only when they run. */
function addBackupCommands(program: Command): void {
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
    await perform((await import('../backup/backup.js')).backUp, directory, flags);
  });

  add(
    'restore <directory>',
    'fill an empty data directory and database from a backup',
    'Afterwards start the server, and run `trunkline verify`.\n\n' +
      'Example:\n  trunkline restore /backups/monday --data /srv/restored',
  ).action(async (directory: string, flags: LocalFlags) => {
    await perform((await import('../backup/restore.js')).restore, directory, flags);
  });
}

async function perform(job: Job, directory: string, flags: LocalFlags): Promise<void> {
  const { loadSettings } = await import('../../runtime/settings/index.js');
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

const TERMINAL_EVERY_MS = 100;
const LOG_EVERY_MS = 5000;

/** One line on standard error. A terminal sees it change in place; a log gets each new phase, and a line now and then. */
class ProgressLine {
  private shown = '';
  private shownAt = 0;

  show(text: string): void {
    const { stderr } = process;
    const phaseOf = (line: string): string => line.replace(/[\d.]+( \w*B)?/g, '');
    const isDue = Date.now() - this.shownAt >= (stderr.isTTY ? TERMINAL_EVERY_MS : LOG_EVERY_MS);
    if (text === this.shown || (!isDue && phaseOf(text) === phaseOf(this.shown))) return;
    stderr.write(stderr.isTTY ? `\r${text}\x1b[K` : `${text}\n`);
    [this.shown, this.shownAt] = [text, Date.now()];
  }

  /** Runs `work`, and clears the line however that ends. */
  static async during<T>(work: (line: ProgressLine) => Promise<T>): Promise<T> {
    try {
      return await work(new ProgressLine());
    } finally {
      if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
    }
  }
}
