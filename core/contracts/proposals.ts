import type { Attempt, Done, Verdict } from './operations';
import type { Ticket } from './queue';

/** How a publication ends when it succeeds. */
export interface Published extends Done {
  result: {
    proposalId: number;
    /** Absent for a draft. */
    integration?: Attempt;
  };
}

/** What an integration does next: end, wait for its row, or wait for whatever blocks it. */
export type Move = { verdict: Verdict } | { ticket: Ticket } | { waitMs: number };
