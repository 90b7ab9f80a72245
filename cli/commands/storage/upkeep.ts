import type { Command } from 'commander';
import type { GcReport, RepackReport, StoreSize } from '../../../core/storage';
import { counted } from '../../../core/text';
import type { Api } from '../../client/api';
import { clientCommand, connect, fields, print, wholeNumber, type ClientFlags } from '../../client/command';
import { examples, inUnits } from '../../client/format';
import { ProgressLine } from './progress';

const POLL_MS = 500;

export function addUpkeepCommands(program: Command): void {
  clientCommand(program, 'gc', 'delete the Git objects that nothing needs, while pushes go on (admin)')
    .option(
      '--grace <seconds>',
      'keep whatever is younger than this (default: storage.graceSeconds, a day)',
      wholeNumber,
    )
    .option('--dry-run', 'only count what would be deleted')
    .addHelpText('after', '\nLFS objects are never deleted.\n\nExample:\n  trunkline gc --grace 3600 --dry-run')
    .action(async (flags: ClientFlags & { grace?: number; dryRun?: boolean }) => {
      const body = { graceSeconds: flags.grace, dryRun: flags.dryRun };
      print(flags, await postWithProgress<GcReport>(connect(flags), '/gc', body), describeGc);
    });

  clientCommand(program, 'repack', 'pack loose objects and merge small packs now; it also runs on a schedule (admin)')
    .addHelpText('after', examples('repack'))
    .action(async (flags: ClientFlags) => {
      const api = connect(flags);
      const report = await postWithProgress<RepackReport>(api, '/repack', {});
      print(flags, { ...report, store: await api.get<StoreSize>('/storage') }, describeRepack);
    });
}

function postWithProgress<Report>(api: Api, path: string, body: object): Promise<Report> {
  return ProgressLine.during(async (line) => {
    let isRunning = true;
    const poll = async (): Promise<void> => {
      const { progress } = await api.get<{ progress: string | null }>('/storage/progress');
      if (progress && isRunning) line.show(progress);
    };
    // Whatever makes a poll fail, the request itself reports.
    const timer = setInterval(() => void poll().catch(() => undefined), POLL_MS);
    try {
      return await api.post<Report>(path, body);
    } finally {
      isRunning = false;
      clearInterval(timer);
    }
  });
}

function describeGc(report: GcReport): string {
  return fields({
    Reachable: `${counted(report.reachableObjects, 'object')}, all sound`,
    Spared: `${counted(report.sparedObjects, 'object')}, in use or within the grace of ${report.graceSeconds} s`,
    [report.dryRun ? 'Would delete' : 'Deleted']:
      `${counted(report.removedObjects, 'object')}, ${inUnits(report.removedBytes)}`,
  });
}

function describeRepack({ store, ...report }: RepackReport & { store: StoreSize }): string {
  return fields({
    Packed: counted(report.packedObjects, 'loose object'),
    Merged: counted(report.mergedPacks, 'pack'),
    Cleared: counted(report.clearedLeftovers, 'leftover'),
    Store: `${inUnits(store.bytes)} in ${counted(store.packs, 'pack')} and ${counted(store.looseObjects, 'loose object')}`,
  });
}
