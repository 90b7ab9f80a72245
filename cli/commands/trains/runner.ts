import { InvalidArgumentError, Option, type Command } from 'commander';
import { collect, clientCommand, wholeNumber } from '../../client/command';
import { examples } from '../../client/format';
import type { RunnerFlags } from '../../runner';

const MAX_JOBS = 1024;

function jobCount(text: string): number {
  const jobs = wholeNumber(text);
  if (jobs < 1 || jobs > MAX_JOBS) throw new InvalidArgumentError(`It takes a number from 1 to ${MAX_JOBS}.`);
  return jobs;
}

export function addRunnerCommand(program: Command): void {
  clientCommand(program, 'runner', 'run required checks, each in a sandbox, until interrupted')
    .option('--jobs <n>', 'how many runs at once (default: one for each core)', jobCount)
    .option('--cache <dir>', 'keep here what runs of landed changes wrote to $TRUNKLINE_CACHE')
    .option('--expose <dir>', 'let runs read this directory too; may be repeated', collect)
    .addOption(new Option('--wrap <command>', 'confine runs with this command, not bubblewrap').conflicts('expose'))
    .addOption(new Option('--unconfined', "run proposers' code with all your rights").conflicts(['wrap', 'expose']))
    .addHelpText('after', examples('runner --jobs 8 --cache ~/.cache/checks'))
    .action(async (flags: RunnerFlags) => (await import('../../runner.js')).startRunner(flags));
}
