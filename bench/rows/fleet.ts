import { rounded, type Result } from '../report/result';
import { Random } from '../support';
import { simulateFleet, type Fleet } from '../trains/fleet';

const FLEET = { agents: 200, suiteMinutes: 10, workMinutes: 60, badShare: 0.05 };

const CHOICES: Omit<Fleet, keyof typeof FLEET>[] = [
  { directories: 10, jobs: 48, window: 16, batch: 1 },
  { directories: 10, jobs: 32, window: 16, batch: 1 },
  { directories: 10, jobs: 16, window: 16, batch: 1 },
  { directories: 10, jobs: 16, window: 16, batch: 4 },
  { directories: 1, jobs: 32, window: 32, batch: 1 },
  { directories: 1, jobs: 16, window: 16, batch: 1 },
  { directories: 1, jobs: 4, window: 16, batch: 1 },
  { directories: 1, jobs: 4, window: 16, batch: 4 },
];

/** Simulated, so it gives the same figures on any machine. */
export function fleet(): Promise<Result> {
  const samples = CHOICES.map((choice) => {
    const random = new Random(1);
    return { ...choice, ...simulateFleet({ ...FLEET, ...choice }, () => random.fraction()) };
  });
  const table = {
    title: '200 agents, a 10-minute suite and 5% bad changes, simulated',
    head: [
      'Trains',
      'Jobs',
      'window',
      'batch',
      'Landings an hour',
      'Median wait, min',
      '95th percentile',
      'Runs a landing',
    ],
    rows: samples.map((sample) => Object.values(sample).map(rounded)),
  };
  return Promise.resolve({ figures: [], tables: [table], samples });
}
