import { WorkflowNotFoundError, type Client, type WorkflowOptions } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { WAKE_SIGNAL, type Attempt, type OperationKind } from '../core/operations';
import type { TemporalSettings } from './settings/temporal';
import { COURTESY_MS, Turns } from './turns';

export const SEARCH_ATTRIBUTES = {
  kind: defineSearchAttributeKey('TrunklineKind', 'KEYWORD'),
  path: defineSearchAttributeKey('TrunklinePath', 'KEYWORD'),
  requester: defineSearchAttributeKey('TrunklineRequester', 'KEYWORD'),
};

/** What Temporal is told about an operation. Its kind is the name of its workflow. */
export interface Startable extends Attempt {
  kind: OperationKind;
  path: string;
  requester: string;
}

const CALL_TIMEOUT_MS = 5000;
const LONGEST_TURN_MS = 2000;
const MOST_EARLIER_WORKFLOWS = 4;
/** Temporal's visibility stores keep no longer keyword, and it refuses a summary past 400 bytes. */
const LONGEST_LABEL_BYTES = 240;

/** Starts, joins and wakes the workflows of operations. No outcome is ever read from Temporal. */
export class Workflows {
  /**
   * Keeps a process from running more workflows at once than it can finish in time. Past that point their tasks time
   * out and are replayed, so more load lands fewer pushes. A turn lapses, since a slow workflow is only waiting.
   */
  readonly pace: Turns;

  constructor(
    readonly client: Client,
    readonly settings: TemporalSettings,
    /** Set when the client shares a worker's connection: that worker then gets the first task with no polling. */
    private readonly eager: boolean,
  ) {
    this.pace = new Turns({
      name: 'pushes and proposals',
      atOnce: settings.pushesAtOnce,
      lapseMs: LONGEST_TURN_MS,
      courtesyMs: COURTESY_MS,
    });
  }

  /** Resolves once a workflow is running for this attempt. It throws if the last attempt's is slow to close. */
  async start(operation: Startable): Promise<void> {
    const { operationId, attempt } = operation;
    // Wait for an earlier attempt's workflow to close, then start ours. A late caller may start another meanwhile.
    for (let turn = 0; turn < MOST_EARLIER_WORKFLOWS; turn++) {
      await this.startOrJoin(operation);
      if (attempt === 1) return;
      const { memo, runId } = await this.call(() => this.client.workflow.getHandle(operationId).describe());
      if (Number(memo?.attempt) >= attempt) return;
      await this.wake(operationId);
      await this.call(() => this.client.workflow.getHandle(operationId, runId).result());
    }
    throw new Error(`earlier attempts at operation ${operationId} keep starting`);
  }

  idOfRun(runId: number): string {
    return `${this.settings.taskQueue}-run-${runId}`;
  }

  /** Starts the workflow that watches over a run, or wakes the one that does. */
  async watchRun({ id, check, path }: { id: number; check: string; path: string }): Promise<void> {
    const { taskQueue, worker, steps } = this.settings;
    await this.call(() =>
      this.client.workflow.signalWithStart('run', {
        workflowId: this.idOfRun(id),
        signal: WAKE_SIGNAL,
        args: [id, steps],
        taskQueue,
        workflowTaskTimeout: worker.workflowTaskTimeout,
        ...this.labelsOf('run', path, check),
      }),
    );
  }

  /** False if no such workflow is running. */
  async wake(operationId: string): Promise<boolean> {
    try {
      await this.call(() => this.client.workflow.getHandle(operationId).signal(WAKE_SIGNAL));
      return true;
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      return false;
    }
  }

  /** Whether some worker is polling the task queue. It throws if Temporal cannot be reached. */
  async hasWorker(): Promise<boolean> {
    const { namespace, taskQueue } = this.settings;
    const { pollers } = await this.call(() =>
      this.client.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue }, taskQueueType: 1 }),
    );
    return pollers.length > 0;
  }

  /** Bounds a call, which the SDK would otherwise retry for as long as Temporal is down. */
  call<T>(request: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, request);
  }

  private async startOrJoin({ operationId, attempt, kind, path, requester }: Startable): Promise<void> {
    const { taskQueue, worker, steps } = this.settings;
    await this.call(() =>
      this.client.workflow.start(kind, {
        workflowId: operationId,
        workflowIdConflictPolicy: 'USE_EXISTING',
        args: [{ operationId, attempt }, steps],
        taskQueue,
        workflowTaskTimeout: worker.workflowTaskTimeout,
        requestEagerStart: this.eager,
        memo: attempt > 1 ? { attempt } : undefined,
        ...this.labelsOf(kind, path, requester),
      }),
    );
  }

  /** What the Temporal UI shows of a workflow, and finds it by. */
  private labelsOf(kind: string, path: string, requester: string): Partial<WorkflowOptions> {
    const label = Buffer.from(path).subarray(0, LONGEST_LABEL_BYTES).toString();
    return {
      // The UI renders Markdown, so names go in code spans.
      staticSummary: `${kind} by \`${requester}\` at \`${label.replaceAll('`', "'")}\``,
      typedSearchAttributes: this.settings.searchAttributes
        ? [
            { key: SEARCH_ATTRIBUTES.kind, value: kind },
            { key: SEARCH_ATTRIBUTES.path, value: label },
            { key: SEARCH_ATTRIBUTES.requester, value: requester },
          ]
        : [],
    };
  }
}
