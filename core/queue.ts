import type { Oid } from './oid';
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

export interface PushRequest {
  oldId: Oid;
  newId: Oid;
  /** The fencing token of a lease. */
  fence?: number;
}

export interface PushChange extends Change, PushRequest {
  type: 'push';
  /** N: the first-parent steps from the pushed tip back to the old id. */
  count: number;
}

export interface ImportRequest {
  tip: Oid;
  /** The fencing token of a lease. */
  fence?: number;
}

export interface ImportChange extends Change, ImportRequest {
  type: 'import';
  /** The source commit of the last import here, if the tip descends from it. */
  continues?: Oid;
}

/** The refs stay in the operation's record: a mirror can have more than a workflow's payload holds. */
export interface MountChange extends Change {
  type: 'mount';
  /** Whether it moves the default branch, and so the root. */
  needsQueue: boolean;
}

export interface IntegrationRequest {
  proposalId: number;
  head: Oid;
}

/** A `merge` row. */
export interface MergeChange extends Change, IntegrationRequest {
  type: 'merge';
  owner: string;
  fence?: number;
  /** When the integration was asked for. It dates the merge commit, so a retry on the same tip builds the same one. */
  seconds: number;
  lineage: Lineage;
  /** Git's full merge of the head into the tree `onto`. */
  resolved?: { onto: Oid; tree: Oid };
}

/** How a head stood to its directory's main at one instant. A round brings it up to date with one query. */
export interface Lineage {
  /** The commits that main lacked, parents first. Empty if it had the head. */
  commits: Oid[];
  /** The merge base. Absent if the directory did not exist. */
  base?: Oid;
  /** Main's tree then. */
  tree?: Oid;
  /** See `Line.anchor`. */
  anchor: number;
}
