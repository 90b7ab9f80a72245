/** The changes to a family. Each is an operation's kind, and the name of its workflow and of its step on the host. */
export type WorktreeChange = 'createWorktree' | 'updateWorktree' | 'mergeWorktree' | 'archiveWorktree';

/** What git says of a worktree now. The counts of commits are null if its base has gone. */
export interface WorktreeStatus {
  head: string;
  /** Null if HEAD is detached. */
  checkedOut: string | null;
  /** A git command that was begun and has not ended, such as `merge`. */
  unfinished: string | null;
  modified: number;
  untracked: number;
  ahead: number | null;
  behind: number | null;
  unlanded: number | null;
}

/** A worktree's status, or why there is none. */
export interface Inspected {
  status: WorktreeStatus | null;
  problem: string | null;
}
