import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { messageOf } from '../runtime/files';
import { giteaVersion } from './peers/gitea';
import { rateChart } from './report/chart';
import { markdown, type Report } from './report/markdown';
import { ARENA_ROWS, SEPARATE_ROWS, type Rows } from './rows';
import { openArena } from './rows/arena';
import { FULL, QUICK } from './sizes';
import { run, runProgram, scoped } from './support';

interface Flags {
  out: string;
  quick?: true;
  keep?: true;
  json?: true;
  attestLoop: boolean;
}

const NAMES = Object.keys({ ...ARENA_ROWS, ...SEPARATE_ROWS });

async function describeMachine(): Promise<string> {
  const hardware = `${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 1024 ** 3)} GiB`;
  return `${hardware}, with Node ${process.versions.node} and ${(await run('git', ['version'])).replace(' version', '')}`;
}

function save(report: Report, out: string): void {
  const points = Object.values(report.results).flatMap((result) => result.points ?? []);
  writeFileSync(join(out, 'results.json'), JSON.stringify(report, null, 2));
  writeFileSync(join(out, 'results.md'), markdown(report));
  if (points.length > 0) writeFileSync(join(out, 'landing-rate.svg'), rateChart(points));
}

async function measure(names: string[], { out, quick, keep, json, attestLoop }: Flags): Promise<number> {
  const sizes = { ...(quick ? QUICK : FULL), attestLoop };
  const report: Report = keep
    ? (JSON.parse(readFileSync(join(out, 'results.json'), 'utf8')) as Report)
    : { machine: await describeMachine(), quick: false, results: {}, failures: {} };
  report.quick ||= quick ?? false;
  mkdirSync(out, { recursive: true });

  async function runRows<Input>(rows: Rows<Input>, prepare: () => Promise<Input>): Promise<void> {
    let input: Input | undefined;
    for (const [name, row] of Object.entries(rows).filter(([name]) => names.includes(name))) {
      console.error(`${String(Math.round(process.uptime())).padStart(4)} s  ${name}`);
      const given = (input ??= await prepare());
      try {
        report.results[name] = await scoped(() => row(given));
        delete report.failures[name];
      } catch (error) {
        console.error(error);
        report.failures[name] = messageOf(error);
        delete report.results[name];
      }
      save(report, out);
    }
  }
  await scoped(() => runRows(ARENA_ROWS, () => openArena(sizes)));
  await runRows(SEPARATE_ROWS, () => Promise.resolve(sizes));

  console.error(`${String(Math.round(process.uptime())).padStart(4)} s  done; the results are in ${out}\n`);
  await new Promise((resolve) =>
    process.stdout.write(json ? JSON.stringify(report, null, 2) : markdown(report), resolve),
  );
  return Object.keys(report.failures).length > 0 ? 1 : 0;
}

runProgram(async () => {
  const command = new Command('npm run bench --')
    .description('Measures Trunkline beside git http-backend, on throwaway servers. It needs Linux.')
    .addArgument(new Argument('[rows...]', 'what to measure; by default everything').choices(NAMES))
    .option('--out <dir>', 'where results.json, results.md and landing-rate.svg go', 'bench-results')
    .option('--keep', 'keep the other rows of the results that are there')
    .option('--quick', 'shrink everything, only to check that it works')
    .option('--no-attest-loop', 'do not compare trains with a loop of `attest run`, which takes ten minutes')
    .option('--json', 'print JSON, not Markdown')
    .addHelpText('after', '\nExample:\n  npm run bench -- lone agents-16')
    .parse();
  const everything = (await giteaVersion()) ? NAMES : NAMES.filter((name) => name !== 'gitea');
  return measure(command.args.length > 0 ? command.args : everything, command.opts<Flags>());
});
