import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleOptions } from '@temporalio/client';
import type { Logger } from '../runtime/log';
import { repeat } from '../runtime/repeat';
import type { Workflows } from '../runtime/workflows';
import { ensureSearchAttributes } from './namespace';
import type { RunningWorker } from './worker';

/** These also run whenever their schedule is set, since that often follows a crash. */
const RUN_AT_START = ['reap', 'audit'];
const LONGEST_RECHECK_MS = 30_000;

/** Sets the schedules, then puts them and the search attributes back whenever Temporal has lost them. */
export async function keepSchedules(workflows: Workflows, log: Logger): Promise<RunningWorker> {
  const schedules = Object.entries(workflows.settings.schedules);
  for (const [name, every] of schedules) await setSchedule(workflows, name, every);

  const stopping = new AbortController();
  // Only `reap` restarts the operations that were lost too, so it should not be missing for longer than its interval.
  const { reap } = workflows.settings.schedules;
  const recheckMs = typeof reap === 'number' ? Math.min(reap, LONGEST_RECHECK_MS) : LONGEST_RECHECK_MS;
  const recheck = async (): Promise<void> => {
    if (await ensureSearchAttributes(workflows)) log.warn('Temporal had lost the search attributes; added them again');
    for (const [name, every] of schedules) {
      // One that exists is left as it is: an operator may have paused it, or a newer worker changed it.
      if (every === 'off' || (await hasSchedule(workflows, name))) continue;
      await setSchedule(workflows, name, every);
      log.warn({ schedule: name }, 'Temporal had lost a schedule; made it again');
    }
  };
  void repeat(recheckMs, stopping.signal, recheck, (err) => log.warn({ err }, "cannot check Temporal's schedules"));
  return { running: Promise.resolve(), stop: () => Promise.resolve(stopping.abort()) };
}

async function hasSchedule(workflows: Workflows, name: string): Promise<boolean> {
  const handle = workflows.client.schedule.getHandle(scheduleIdOf(workflows, name));
  return (await workflows.call(() => handle.describe()).catch(unless(ScheduleNotFoundError))) !== undefined;
}

/** Makes one schedule match temporal.yaml. Every worker does this, and they may race. */
async function setSchedule(workflows: Workflows, name: string, every: number | 'off'): Promise<void> {
  const { client, settings } = workflows;
  const scheduleId = scheduleIdOf(workflows, name);
  const handle = client.schedule.getHandle(scheduleId);
  if (every === 'off') return workflows.call(() => handle.delete()).catch(unless(ScheduleNotFoundError));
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

function scheduleIdOf({ settings }: Workflows, name: string): string {
  return `${settings.taskQueue}-${name}`;
}

function unless(expected: abstract new (...args: never[]) => Error): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof expected)) throw error;
  };
}
