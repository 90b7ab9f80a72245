import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { FAULT_NAMES } from '../../bench/chaos/faults';
import { listProcesses } from '../../cli/embedded/processes';
import { run, scratch } from '../support';

const CHAOS_JS = join(__dirname, '../../dist/bench/chaos/main.js');
const TIMEOUT_MS = 400_000;

async function chaos(...flags: string[]) {
  const TMPDIR = scratch('chaos');
  const { code, stdout, stderr } = await run(process.execPath, [CHAOS_JS, '--json', ...flags], { env: { TMPDIR } });
  if (stdout === '') throw new Error(stderr);
  expect(readdirSync(TMPDIR)).toEqual([]);
  expect((await listProcesses()).filter(({ command }) => command.includes(TMPDIR))).toEqual([]);
  return { code, ...JSON.parse(stdout) };
}

test(
  'through one fault of each kind, every acknowledged push lands once and no refused one, and nothing is left behind',
  async () => {
    const report = await chaos('--seed', '1', '--faults', String(FAULT_NAMES.length));

    expect(report).toMatchObject({ problems: [], code: 0 });
    expect(Object.keys(report.faults)).toEqual(FAULT_NAMES.toSorted());
    expect(report.pushes.acknowledged).toBeGreaterThan(FAULT_NAMES.length);
    expect(Object.keys(report.landed)).toEqual(['refs/for/main', 'refs/heads/main']);
    expect(Object.keys(report.branches)).toEqual(['refs/for/release/1', 'refs/heads/parked', 'refs/heads/release/1']);
    expect(report.trains['in a batch']).toBeGreaterThan(1);
    expect(report.pushes['refused: CHECK_FAILED']).toBeGreaterThan(0);
    expect(Math.min(...Object.values<number>(report.moves))).toBeGreaterThan(0);
    expect(report.upkeep['objects packed']).toBeGreaterThan(0);
    expect(report.pushes['refused: DEADLINE_EXCEEDED']).toBeGreaterThan(0);
    expect(report.amended).toBeGreaterThan(0);
  },
  TIMEOUT_MS,
);
