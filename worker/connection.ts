import { DefaultLogger, NativeConnection, Runtime, type LogEntry } from '@temporalio/worker';
import { UserError } from '../core/user-error';
import { messageOf } from '../runtime/files';
import type { Logger } from '../runtime/log';
import { connectionOptions, type TemporalSettings } from '../runtime/settings/temporal';

/** The connection that a worker polls on. A client that shares it can start workflows eagerly. */
export async function connectWorker(settings: TemporalSettings, log: Logger): Promise<NativeConnection> {
  const forward = ({ level, message, meta = {} }: LogEntry): void => {
    // The host's own worker has only activities, by design.
    if (message.startsWith('No workflows registered')) return;
    const { error: err, workflowId: operationId, activityType, attempt } = meta as Record<string, unknown>;
    log[level === 'ERROR' ? 'error' : 'warn']({ err, operationId, activityType, attempt }, `temporal: ${message}`);
  };
  Runtime.install({
    logger: new DefaultLogger('WARN', forward),
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    // The server stops its parts itself, in order.
    shutdownSignals: [],
  });
  try {
    return await NativeConnection.connect(connectionOptions(settings));
  } catch (error) {
    throw new UserError(`Cannot reach Temporal at ${settings.address} (TEMPORAL_ADDRESS): ${messageOf(error)}`);
  }
}
