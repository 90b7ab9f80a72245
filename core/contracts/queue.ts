import type { Attempt, Verdict } from './operations';

/** What a row asks of the trunk. Each type adds all that its landing needs, so that any worker can land it. */
export interface Change {
  type: 'push' | 'import' | 'mount' | 'merge';
}

export interface Ticket extends Attempt {
  rowId: number;
}

/** A row that closed while its operation goes on: a proposal that needs a full merge, or something policy asks for. */
export interface Unfinished {
  state: 'clash' | 'blocked';
}

export type RowOutcome = Verdict | Unfinished;

/** The attempt's verdict if it has one, else what the next step needs. */
export type Step<Next> = { verdict: Verdict } | { verdict?: undefined; next: Next };

export type Turn = { outcome: RowOutcome } | { outcome?: undefined; position: number };
