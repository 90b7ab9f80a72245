import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleOptions } from '@temporalio/client';
import { UserError } from '../core/user-error';
import { messageOf } from '../runtime/files';
import { SEARCH_ATTRIBUTES, type Workflows } from '../runtime/workflows';

/** These also run whenever a worker starts, since a start often follows a crash. */
const RUN_AT_START = ['reap', 'audit'];
const KEYWORD = 2;

/** Makes Temporal's schedules match temporal.yaml. Every worker does this, and they may race. */
export async function ensureSchedules(workflows: Workflows): Promise<void> {
  const { client, settings } = workflows;
  for (const [name, every] of Object.entries(settings.schedules)) {
    const scheduleId = `${settings.taskQueue}-${name}`;
    const handle = client.schedule.getHandle(scheduleId);
    if (every === 'off') {
      await workflows.call(() => handle.delete()).catch(unless(ScheduleNotFoundError));
      continue;
    }
    const wanted = {
      spec: { intervals: [{ every }] },
      action: { type: 'startWorkflow', workflowType: name, taskQueue: settings.taskQueue, args: [settings.steps] },
      policies: { overlap: 'SKIP', catchupWindow: Math.max(every, 10_000) },
    } satisfies Partial<ScheduleOptions>;
    await workflows
      .call(() => client.schedule.create({ scheduleId, ...wanted }))
      .catch(async (error: unknown) => {
        unless(ScheduleAlreadyRunning)(error);
        await workflows.call(() => handle.update((previous) => ({ ...previous, ...wanted })));
      });
    if (RUN_AT_START.includes(name)) await workflows.call(() => handle.trigger('BUFFER_ONE'));
  }
}

/** Temporal refuses to start a workflow whose search attributes its namespace lacks. */
export async function ensureSearchAttributes(workflows: Workflows): Promise<void> {
  const { client, settings } = workflows;
  if (!settings.searchAttributes) return;
  const { namespace } = settings;
  const names = Object.values(SEARCH_ATTRIBUTES).map(({ name }) => name);
  const query = names.map((name) => `${name} = ''`).join(' AND ');
  // Counting needs no operator's rights, which Temporal Cloud does not give to a worker.
  const usable = (): Promise<unknown> => workflows.call(() => client.workflow.count(query));
  try {
    await usable().catch(() => {
      const searchAttributes = Object.fromEntries(names.map((name) => [name, KEYWORD]));
      return workflows.call(() =>
        client.connection.operatorService.addSearchAttributes({ namespace, searchAttributes }),
      );
    });
  } catch (error) {
    throw new UserError(
      `The Temporal namespace ${namespace} needs the Keyword search attributes ${names.join(', ')}, and adding them ` +
        `failed: ${messageOf(error)}. Add them, or set searchAttributes: false in your Temporal settings.`,
    );
  }
}

function unless(expected: abstract new (...args: never[]) => Error): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof expected)) throw error;
  };
}
