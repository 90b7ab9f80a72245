import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { runProgram } from '../support';
import { FAULT_NAMES } from './faults';
import { GUARDS } from './mutants';
import { runChaos, type Plan, type Report } from './run';

const SHOWN_OF_EACH_KIND = 5;

function wholeNumber(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError('It takes a whole number below a million.');
  return Number(text);
}

function print({
  seed,
  without,
  seconds,
  faults,
  pushes,
  landed,
  branches,
  trains,
  moves,
  upkeep,
  problems,
}: Report): void {
  console.log(`\nSeed ${seed}, ${seconds} s${without.length > 0 ? `, without ${without.join(' and ')}` : ''}`);
  const tables = {
    Faults: faults,
    'What agents were told': pushes,
    'Found in the root': landed,
    'Found on other branches': branches,
    'Tested by the train': trains,
    Moves: moves,
    Upkeep: upkeep,
  };
  for (const [title, counts] of Object.entries(tables)) {
    console.log(`\n${title}`);
    for (const [name, count] of Object.entries(counts)) console.log(`${String(count).padStart(7)}  ${name}`);
  }
  for (const kind of new Set(problems.map(({ kind }) => kind))) {
    const found = problems.filter((problem) => problem.kind === kind);
    console.log(`\nProblem: ${kind} (${found.length})`);
    for (const { detail } of found.slice(0, SHOWN_OF_EACH_KIND)) console.log(`  ${detail}`);
  }
  console.log(
    problems.length > 0
      ? '\nFAILED'
      : '\nPassed: every acknowledged push landed once, no refused one, and nothing untested.',
  );
}

const { json, ...plan } = new Command('npm run chaos --')
  .description('Breaks a throwaway cluster on loopback while agents push, then checks its history with stock git.')
  .option('--seed <seed>', 'decides the faults and what the agents do', String(randomInt(1e6)))
  .option('--faults <count>', 'how many faults to strike', wholeNumber, 2 * FAULT_NAMES.length)
  .option('--together', 'strike three at once: at the workers, at a gateway or a runner, and at a service', false)
  .option('--rest <seconds>', 'have agents pause up to this much longer, so that restarts get more CPU', wholeNumber, 0)
  .option('--minutes <count>', 'strike no more once it has run this long', wholeNumber)
  .addOption(new Option('--only <fault...>', 'strike only these').choices(FAULT_NAMES).default(FAULT_NAMES, 'all'))
  .addOption(
    new Option('--without <guard...>', 'run a copy of the build that lacks these').choices(GUARDS).default([], 'none'),
  )
  .option('--logs <dir>', "keep the servers' logs, and what each agent was told, here")
  .option('--json', 'print the report as JSON')
  .addHelpText('after', '\nExamples:\n  npm run chaos -- --seed 1 --faults 200\n  npm run chaos -- --without fencing')
  .parse()
  .opts<Plan & { json?: boolean }>();

runProgram(async () => {
  console.error(`Starting a cluster, with seed ${plan.seed}`);
  const report = await runChaos(plan, console.error);
  if (json) console.log(JSON.stringify(report, null, 2));
  else print(report);
  return report.problems.length > 0 ? 1 : 0;
});
