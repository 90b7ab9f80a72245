import type { Move } from './moves';
import type { Oid } from './oid';
import type { Attempt, Verdict } from './operations';
import type { RepoPath } from './paths';
import type { Weighed } from './proposals/reviews';

/** What a row of the queue asks for. It holds all that its landing needs, so that any worker can land it. */
export type Change =
  PushChange | ImportChange | ImportedRefsChange | MountChange | BranchChange | MergeChange | BatchChange | MoveChange;

/** The changes by their `type`. */
export type Changes = { [One in Change as One['type']]: One };

/** Names an attempt's row in the queue. */
export interface Ticket extends Attempt {
  rowId: number;
}

/**
 * A row that closed while its operation goes on. `blocked` means that the proposal lacks something that a gate asks
 * for. `clash` means that it needs work that is too slow for the lock: git's full merge, or a new lineage.
 */
export interface Unfinished {
  state: 'clash' | 'blocked';
}

export type RowOutcome = Verdict | Unfinished;

/** The attempt's verdict if it has one, else what the next step needs. */
export type Step<Next> = { verdict: Verdict } | { verdict?: undefined; next: Next };

/** What a row's workflow learns each time it asks: the row's outcome, or its place in the queue. */
export type Turn = { outcome: RowOutcome } | { outcome?: undefined; position: number };

export interface PushRequest {
  oldId: Oid;
  newId: Oid;
  /** The fencing token of a lease. */
  fence?: number;
}

export interface PushChange extends PushRequest {
  type: 'push';
  /** What the check found, to be said if it lands. */
  warnings?: string[];
  /** How many commits lie between the old id and the new. */
  count: number;
}

export interface ImportRequest {
  tip: Oid;
  /** The fencing token of a lease. */
  fence?: number;
  /** If the directory has changed too, its pusher wants a merge proposed. */
  merge?: true;
}

export interface ImportChange extends ImportRequest {
  type: 'import';
  warnings?: string[];
  /** The source commit of the last import here, if the tip descends from it. */
  continues?: Oid;
  /** The tip as each directory above shows it. */
  copies?: Record<RepoPath, Oid>;
}

/** An import's tags and branches, which stay in the operation's record. */
export interface ImportedRefsChange {
  type: 'importedRefs';
}

/** The refs stay in the operation's record: a mirror can have more than a workflow's payload holds. */
export interface MountChange {
  type: 'mount';
  warnings?: string[];
  /** Whether it moves the default branch, and so the root. */
  needsQueue: boolean;
}

export interface MoveRequest extends Move {
  /** Its requester accepts that tokens may gain access. */
  yes?: boolean;
  /** Why it may land without what the policies ask for. */
  override?: string;
  fence?: number;
}

export interface MoveChange extends MoveRequest {
  type: 'move';
}

/** A push of branches and tags. As for a mount, the refs stay in the operation's record. */
export interface BranchChange {
  type: 'branch';
  /** The refs of ordinary branches that lose commits. */
  forced: string[];
  /** For each protected branch that it makes, by its ref: the root commit where it begins. */
  startRoots: Record<string, Oid>;
  /** The rest are for a direct push to a protected branch: its name, and the commits that it gains. */
  branch?: string;
  commits?: Oid[];
  fence?: number;
  warnings?: string[];
}

export interface IntegrationRequest {
  proposalId: number;
  head: Oid;
}

/** A `merge` row. */
export interface MergeChange extends IntegrationRequest {
  type: 'merge';
  owner: string;
  /** The protected branch that it is for, in place of main. */
  branch?: string;
  fence?: number;
  /** When the integration was asked for. It dates the merge commit, so a retry on the same tip builds the same one. */
  seconds: number;
  lineage: Lineage;
  /** Git's full merge of the head into the tree `onto`, from `base` if that is not the lineage's. */
  resolved?: {
    base?: Oid;
    onto: Oid;
    tree: Oid;
    /** A digest of the .gitattributes files above the directory that it went by, if there were any. */
    attributes?: string;
  };
  weighed?: Weighed;
}

/** A `batch` row: the riders of trains that have their results. Each group lands whole or not at all. */
export interface BatchChange {
  type: 'batch';
  groups: Member[][];
}

/** A blocked integration, with the change that a row of its own would have. */
export interface Member extends Attempt {
  path: RepoPath;
  /** Names the trains that it rides: each by its check's id, after that of its protected branch if it has one. */
  checks: string[];
  change: MergeChange;
}

/** Which of a proposal's commits main lacked when they were traced. A round brings it up to date with one query. */
export interface Lineage {
  /** The commits that main lacked, parents first. Empty if it had the head. */
  commits: Oid[];
  /** The merge base. Absent if the directory did not exist. */
  base?: Oid;
  /** Main's tree then. */
  tree?: Oid;
  /** The view's newest reflog entry that was not an ordinary landing. A newer one makes this lineage out of date. For a protected branch, its id. */
  anchor: number;
}
