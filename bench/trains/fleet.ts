import { percentile } from '../measure/samples';
import { Simulation, type Conditions } from './simulation';

export interface Fleet {
  agents: number;
  /** Directories that each have the check. The agents are spread over them evenly. */
  directories: number;
  suiteMinutes: number;
  /** How long an agent works on a change, on average. It waits for each before it begins the next. */
  workMinutes: number;
  badShare: number;
  jobs: number;
  window: number;
  batch: number;
}

export interface FleetFigures {
  landedPerHour: number;
  medianWaitMinutes: number;
  p95WaitMinutes: number;
  triesPerLanding: number;
}

const HOUR_SECONDS = 3600;
const WARM_UP_HOURS = 8;
const MEASURED_HOURS = 24;

/** What a fleet of agents gets from the real planner, in simulated time. */
export function simulateFleet(fleet: Fleet, random: () => number): FleetFigures {
  const { directories, jobs, window, batch } = fleet;
  const checks = Array.from({ length: directories }, (_, area) => {
    return { id: `test/${area}`, areas: [area], batch, window, jobs, incremental: false, retries: 0 };
  });
  const nextTry: Conditions['nextTry'] = () => ({
    seconds: fleet.suiteMinutes * 60 * (0.9 + 0.2 * random()),
    fate: 'honest',
  });
  const train = new Simulation({ areas: directories, checks, jobs, nextTry, roundSeconds: 0.1 });
  let waits: number[] = [];
  let changes = 0;
  const work = (area: number): void =>
    train.after(-Math.log(1 - random()) * fleet.workMinutes * 60, () => {
      const boardedAt = train.now;
      train.board({ id: ++changes, areas: [area], isBad: random() < fleet.badShare }, (ending) => {
        if (ending === 'landed') waits.push((train.now - boardedAt) / 60);
        work(area);
      });
    });
  for (let agent = 0; agent < fleet.agents; agent++) work(agent % directories);

  train.play(WARM_UP_HOURS * HOUR_SECONDS);
  [waits, train.tries] = [[], 0];
  train.play((WARM_UP_HOURS + MEASURED_HOURS) * HOUR_SECONDS);
  return {
    landedPerHour: waits.length / MEASURED_HOURS,
    medianWaitMinutes: percentile(waits, 0.5),
    p95WaitMinutes: percentile(waits, 0.95),
    triesPerLanding: train.tries / waits.length,
  };
}
