import type { Oid } from '../../core/oid';
import { refusal, type Refusal } from '../../core/refusal';
import type { GcOptions, GcReport } from '../../core/storage';
import { oneLine } from '../../core/text';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { clearLeftovers } from '../../git/storage/leftovers';
import { DamageError } from '../../git/storage/pack-index';
import { bytesOnDisk } from '../../git/storage/reachable';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { Census } from './census';
import { discardStrandedPacks } from './discard';
import { withUpkeepLock, type Upkeep } from './lock';
import { sweep } from './sweep';

/** Deletes the objects that nothing needs and that are older than the grace. */
export async function collectGarbage(
  repo: Monorepo,
  options: GcOptions,
  signal: AbortSignal,
): Promise<GcReport | Refusal> {
  try {
    return await withUpkeepLock(repo.uploadDb, 'gc', { signal }, (upkeep) => collect(repo, options, upkeep));
  } catch (error) {
    if (!(error instanceof DamageError)) throw error;
    return refusal(
      'STORE_DAMAGED',
      `GC deletes nothing from a damaged store: ${oneLine(error.message.slice(0, 600).replaceAll('\n', '; '))}.`,
      'name what is damaged:  trunkline verify',
    );
  }
}

async function collect(repo: Monorepo, options: GcOptions, upkeep: Upkeep): Promise<GcReport | Refusal> {
  const { db, store, settings } = repo;
  const { graceSeconds = settings.storage.graceSeconds, dryRun = false, actor = SERVER_ACTOR } = options;
  const startedAt = Date.now();
  const census = await Census.take(repo, upkeep);
  upkeep.progress('finding what is recent or in use');
  if (graceSeconds > 0) spareNewerThan(census, startedAt - graceSeconds * 1000);
  await census.spareRoots(db);
  await census.walk();
  await failpoint('gc.marked');

  const garbage = (): Oid[] => [...census.unreached].filter((id) => census.isGarbage(id));
  const removed = dryRun
    ? { objects: garbage().length, bytes: await bytesOnDisk(store, garbage()) }
    : await sweep(repo, census, upkeep);
  if (!removed) return STORE_BUSY;
  const report = {
    dryRun,
    graceSeconds,
    reachableObjects: census.reachableCount,
    sparedObjects: census.unreached.size - removed.objects,
    removedObjects: removed.objects,
    removedBytes: removed.bytes,
  };
  if (dryRun) return report;
  await failpoint('gc.swept');
  await appendAudit(db, [{ actor, action: 'storage.collected', detail: report }]);
  await clearLeftovers(store);
  await discardStrandedPacks(repo);
  return report;
}

const STORE_BUSY = refusal(
  'STORE_BUSY',
  'Uploads kept GC from finishing. What it had not yet deleted is still there.',
  'Run it again at a quieter time: trunkline gc',
);

function spareNewerThan(census: Census, cutoff: number): void {
  for (const { id, writtenAt } of census.loose.values()) if (writtenAt >= cutoff) census.spare([id]);
  for (const { unreached, writtenAt } of census.packs) if (writtenAt >= cutoff) census.spare(unreached);
}
