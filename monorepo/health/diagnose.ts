import { checkDisk, failedCheck, passed, type Check } from '../../core/health';
import { messageOf } from '../../runtime/files';
import type { Settings } from '../../runtime/settings';
import type { Monorepo } from '../monorepo';
import { impatiently, readVitals, type Vitals } from './vitals';

/** All that a push needs. If every check is ok, one would land now. */
export async function diagnose(repo: Monorepo): Promise<Check[]> {
  const { store, settings } = repo;
  const [shared, temporal] = await Promise.all([
    impatiently(readVitals(repo)).then(
      (vitals) => [
        passed('postgres', 'answers'),
        checkWorkers(vitals),
        checkQueue(vitals, settings),
        checkLock(vitals, settings),
      ],
      (error) => [
        failedCheck(
          'postgres',
          `does not answer: ${messageOf(error)}`,
          'Check DATABASE_URL, or read postgres.log in the data directory.',
        ),
      ],
    ),
    checkTemporal(repo),
  ]);
  return [temporal, ...shared, checkDisk(store.freeBytes(), settings.limits.freeDiskBytes)];
}

async function checkTemporal({ workflows }: Monorepo): Promise<Check> {
  const { address, namespace, taskQueue } = workflows.settings;
  const place = `${address}, namespace ${namespace}, task queue ${taskQueue}`;
  try {
    if (await impatiently(workflows.hasWorker())) return passed('temporal', place);
    return failedCheck(
      'temporal',
      `nothing polls ${place}`,
      'Start a worker with the same Temporal settings: trunkline worker',
    );
  } catch (error) {
    const hint = 'Check TEMPORAL_ADDRESS and the TLS settings, or read temporal.log in the data directory.';
    return failedCheck('temporal', `${place} does not answer: ${messageOf(error)}`, hint);
  }
}

function checkWorkers({ workers }: Vitals): Check {
  return workers.length > 0
    ? passed('workers', workers.join(', '))
    : failedCheck('workers', 'none is alive', 'Start one: trunkline worker');
}

function checkQueue({ hardStopped, stopReason, paused, depth }: Vitals, { limits }: Settings): Check {
  if (hardStopped)
    return failedCheck('queue', `stopped. ${stopReason}`, 'Find the cause, then run: trunkline queue clear-hard-stop');
  if (paused) return failedCheck('queue', 'paused', 'trunkline queue resume');
  const rows = `${depth} of ${limits.queueDepth} rows`;
  return depth < limits.queueDepth
    ? passed('queue', `open, ${rows}`)
    : failedCheck('queue', `full, ${rows}`, 'trunkline queue show');
}

function checkLock({ lockHolder }: Vitals, { queue }: Settings): Check {
  if (!lockHolder) return passed('lock', 'free');
  const { process, pid, heldSeconds } = lockHolder;
  const detail = `held for ${heldSeconds.toFixed(1)} s by "${process}", backend ${pid}`;
  if (heldSeconds < queue.stuckTimeoutSeconds) return passed('lock', detail);
  return failedCheck(
    'lock',
    detail,
    `If it is not at work, end it, which undoes its round: SELECT pg_terminate_backend(${pid})`,
  );
}
