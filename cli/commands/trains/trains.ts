import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, type Command } from 'commander';
import { textOf, type Item, type Query } from '../../../client';
import { counted, oneLine } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import { clientCommand, connect, connectFor, print, wholeNumber, type ClientFlags } from '../../client/command';
import { briefTime, examples, fields, table, withMore } from '../../client/format';

const WATCH_MS = 500;

type Run = Item<'GET /runs'>;

export function addTrainCommands(program: Command): void {
  clientCommand(program, 'train [path]', "show the proposals that wait for a directory's checks, in order")
    .option('--watch', 'show them whenever they change, until interrupted; with --json, one line each time')
    .addHelpText('after', examples('train', 'train /services/api --watch'))
    .action(showTrains);

  const run = program
    .command('run')
    .description('find, read, retry and cancel the runs of required checks')
    .addHelpText('after', examples('run list --state failed', 'run log 7 --follow'));
  clientCommand(run, 'list', 'list runs, newest first')
    .option('--proposal <id>', 'only those that test this proposal', wholeNumber)
    .option('--path <path>', 'only those of policies at or below this directory')
    .option('--check <name>', "only this check's")
    .option('--state <state>', 'queued, running, passed, failed or cancelled')
    .option('--limit <count>', 'how many to show', wholeNumber, 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples('run list --proposal 12'))
    .action(listRuns);

  const addForOne = (name: string, description: string): Command =>
    clientCommand(run, name, description)
      .addArgument(new Argument('<id>', "the run's number").argParser(wholeNumber))
      .addHelpText('after', examples(`run ${name} 7`));
  const showAnswer = (route: 'GET /runs/:id' | `POST /runs/:id/${'retry' | 'cancel'}`) => {
    return async (id: number, flags: ClientFlags) =>
      print(flags, await connect(flags).call(route, { params: { id } }), describeRun);
  };
  addForOne('show', 'show how a run stands, or how it ended').action(showAnswer('GET /runs/:id'));
  addForOne('log', "print a run's output").option('--follow', 'go on until the run ends').action(printLog);
  addForOne('retry', 'run a failed or cancelled run again; if it passes, what it rejected lands').action(
    showAnswer('POST /runs/:id/retry'),
  );
  addForOne('cancel', 'stop a run, and reject the proposal that needs it').action(showAnswer('POST /runs/:id/cancel'));
}

async function showTrains(path: string | undefined, flags: ClientFlags & { watch?: boolean }): Promise<void> {
  const api = connectFor(path, flags);
  const query = { path: path ?? api.location.clonePath ?? '/' };
  const describe = ({ items }: { items: Item<'GET /trains'>[] }): string =>
    items.map(describeTrain).join('\n\n') || `No check of ${query.path} has a train.`;
  for (let shown = ''; ; await sleep(WATCH_MS)) {
    const trains = await api.call('GET /trains', { query });
    if (!flags.watch) return print(flags, trains, describe);
    const json = JSON.stringify(trains);
    if (json !== shown) console.log(flags.json ? json : `${new Date().toISOString()}\n${describe(trains)}\n`);
    shown = json;
  }
}

function describeTrain({ check, path, branch, window, batch, jobs, hint, riders }: Item<'GET /trains'>): string {
  const capacity = jobs === null ? 'tested by an outside CI' : counted(jobs, 'job');
  const listing = table(
    riders,
    {
      '#': (rider) => rider.position,
      proposal: (rider) => rider.proposalId,
      owner: (rider) => rider.owner,
      title: (rider) => rider.title,
      state: (rider) => rider.state,
      run: ({ run }) => run && `${run.id} ${run.state}`,
      why: (rider) => rider.reason,
    },
    'No proposal is waiting.',
  );
  const bound = branch ? `, for ${branch.name} of ${branch.path}` : '';
  const heading = oneLine(`${check} in ${path}${bound}: window ${window}, batch ${batch}, ${capacity}`);
  return [heading, listing, ...(hint ? [`No runner is at work. Start one: ${hint}`] : [])].join('\n');
}

async function listRuns(flags: ClientFlags & Query<'GET /runs'>): Promise<void> {
  const { proposal, path, check, state, limit, cursor } = flags;
  const query = { proposal, path, check, state, limit, cursor };
  const page = await connectFor(path, flags).call('GET /runs', { query });
  const listing = table(page.items, {
    id: (run) => run.id,
    started: (run) => briefTime(run.startedAt),
    check: (run) => run.check,
    state: stateOf,
    proposals: (run) => run.proposals.join(',') || undefined,
    path: (run) => run.path,
  });
  print(flags, page, () => withMore(page, listing));
}

function stateOf({ state, flaky }: Run): string {
  return flaky ? `${state} (flaky)` : state;
}

function describeRun(run: Run): string {
  return fields({
    run: run.id,
    check: run.check,
    path: run.path,
    state: stateOf(run),
    reason: run.reason,
    proposals: run.proposals.join(', ') || undefined,
    subject: run.subject,
    commit: run.commit,
    tries: run.try,
    runner: run.runner,
    started: briefTime(run.startedAt),
    finished: briefTime(run.finishedAt),
    log: run.try > 0 ? `trunkline run log ${run.id}` : undefined,
  });
}

async function printLog(id: number, flags: ClientFlags & { follow?: boolean }): Promise<void> {
  const api = connect(flags);
  const answer = await api.open('GET /runs/:id/log', { params: { id }, query: { follow: flags.follow } });
  let log = '';
  for await (const text of textOf(answer)) {
    if (flags.json) log += text;
    else if (!process.stdout.write(text)) await once(process.stdout, 'drain');
  }
  if (flags.json) print(flags, { id, log }, () => log);
  // A server that is stopping ends the stream early, and that must not look like the end of the run.
  if (flags.follow && (await api.call('GET /runs/:id', { params: { id } })).finishedAt === null) {
    throw new UserError(`The log stops here, but run ${id} has not ended. Follow it again.`);
  }
}
