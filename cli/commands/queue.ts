import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Answer } from '../../client';
import { briefDuration, counted } from '../../core/text';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, table } from '../client/format';

const WATCH_MS = 500;

export function addQueueCommands(program: Command): void {
  const queue = program
    .command('queue')
    .description('see, pause and restart the queue that every landing goes through')
    .addHelpText('after', examples('queue show', 'queue pause'));
  const add = (name: string, description: string): Command =>
    clientCommand(queue, name, description).addHelpText('after', examples(`queue ${name}`));

  add('show', 'list the rows in the order in which they will land').action(async (flags: ClientFlags) =>
    print(flags, await connect(flags).call('GET /queue'), describe),
  );
  add('watch', 'show the queue whenever it changes, until interrupted; with --json, one line each time').action(watch);
  const control = (name: 'pause' | 'resume' | 'clear-hard-stop', description: string): Command =>
    add(name, description).action(async (flags: ClientFlags) =>
      print(flags, await connect(flags).call(`POST /queue/${name}`), describe),
    );
  control('pause', 'refuse newcomers, and let the queue drain');
  control('resume', 'admit newcomers again; this does not lift a hard stop');
  control(
    'clear-hard-stop',
    'accept the present root, repair the views that differ from it, and start the queue again',
  );
}

async function watch(flags: ClientFlags): Promise<void> {
  const api = connect(flags);
  for (let shown = ''; ; await sleep(WATCH_MS)) {
    const queue = await api.call('GET /queue');
    const standing = JSON.stringify([
      queue.paused,
      queue.hardStopped,
      queue.blocked.count,
      queue.items.map(({ id, state }) => [id, state]),
    ]);
    if (standing === shown) continue;
    shown = standing;
    console.log(flags.json ? JSON.stringify(queue) : `${new Date().toISOString()}\n${describe(queue)}\n`);
  }
}

function describe(queue: Answer<'GET /queue'> & { repaired?: string[] }): string {
  const { paused, hardStopped, stopReason, items, repaired = [] } = queue;
  const lines = repaired.map((path) => `Repaired the view of ${path}.`);
  if (hardStopped)
    lines.push(`The queue is stopped. ${stopReason}`, 'Find the cause, then run: trunkline queue clear-hard-stop');
  if (paused) lines.push('The queue is paused. To admit newcomers: trunkline queue resume');
  if (!paused && !hardStopped) lines.push('The queue is open.');
  const rows = table(
    items,
    {
      '#': ({ position }) => position,
      operation: ({ operationId }) => operationId,
      kind: ({ kind }) => kind,
      state: ({ state }) => state,
      waited: ({ waitedSeconds }) => `${waitedSeconds.toFixed(1)}s`,
      requester: ({ requester }) => requester,
      path: ({ path }) => path,
    },
    'Nothing is waiting.',
  );
  return [...lines, rows, ...blockedLines(queue.blocked)].join('\n');
}

function blockedLines({ count, waits }: Answer<'GET /queue'>['blocked']): string[] {
  if (count === 0) return [];
  const listing = table(waits, {
    'waiting for': ({ kind }) => kind,
    proposals: (wait) => wait.count,
    'longest wait': ({ oldestId, oldestSeconds }) => `${briefDuration(oldestSeconds)}, proposal ${oldestId}`,
  });
  return ['', `Outside the queue: ${counted(count, 'blocked proposal')}.`, listing];
}
