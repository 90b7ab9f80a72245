/** The command line's exit codes. */
export const EXIT = { done: 0, error: 1, usage: 2, blocked: 3, refused: 4 } as const;

export interface RefusalTraits {
  /** The HTTP status. 409 is for a sound request that conflicts with the state of things. */
  status: number;
  /** The same request may succeed later: the refusal says nothing about the request itself. */
  retry?: true;
  /** `EXIT.refused` unless given. `EXIT.error` is for a server that could not decide. */
  exit?: number;
}

const CATALOGUE = {
  // Any request
  INVALID_REQUEST: { status: 400 },
  INVALID_PATH: { status: 400 },
  PATH_TOO_LONG: { status: 400 },
  NESTED_TOO_DEEP: { status: 400 },
  PROTOCOL_ERROR: { status: 400 },
  NOT_FOUND: { status: 404 },
  IDEMPOTENCY_KEY_REUSED: { status: 409 },
  BODY_TOO_LARGE: { status: 413 },
  TOKEN_BUSY: { status: 429, retry: true },
  SERVER_BUSY: { status: 503, retry: true },
  INTERNAL_ERROR: { status: 500, retry: true, exit: EXIT.error },
  DATABASE_UNAVAILABLE: { status: 503, retry: true, exit: EXIT.error },
  SHUTTING_DOWN: { status: 503, retry: true },
  DISK_FULL: { status: 507, retry: true },

  // Tokens
  UNAUTHENTICATED: { status: 401 },
  FOREIGN_ORIGIN: { status: 403 },
  NOT_OWNER: { status: 403 },
  OUT_OF_SCOPE: { status: 403 },
  ROLE_REQUIRED: { status: 403 },
  SECRET_REPLACED: { status: 403 },
  TOKEN_REVOKED: { status: 403 },
  TOKEN_FROM_SETTINGS: { status: 409 },
  TOKEN_NAME_TAKEN: { status: 409 },

  // Operations and the queue
  CANCELLED: { status: 409 },
  OBJECTS_GONE: { status: 409 },
  OPERATION_FINISHED: { status: 409 },
  OPERATION_RUNNING: { status: 409 },
  ROOT_UNUSABLE: { status: 409 },
  QUEUE_FULL: { status: 429, retry: true },
  SYSTEM_ERROR: { status: 500, retry: true, exit: EXIT.error },
  DEADLINE_EXCEEDED: { status: 503, retry: true },
  QUEUE_BYPASS_DETECTED: { status: 503, retry: true },
  QUEUE_PAUSED: { status: 503, retry: true },
  QUEUE_STOPPED: { status: 503, retry: true },
  OUTCOME_UNKNOWN: { status: 504, retry: true, exit: EXIT.error },

  // Pushes and imports
  BAD_PACK: { status: 400 },
  UNKNOWN_BASE: { status: 400 },
  BRANCH_REFUSED: { status: 409 },
  DELETE_REFUSED: { status: 409 },
  DIRECTORY_EXISTS: { status: 409 },
  IMPORT_DIVERGED: { status: 409 },
  IMPORT_TARGET_NOT_EMPTY: { status: 409 },
  INVALID_OPTION: { status: 409 },
  LFS_REQUIRED: { status: 409 },
  MERGE_COMMIT: { status: 409 },
  MISSING_OBJECTS: { status: 409 },
  MULTIPLE_REFS: { status: 409 },
  NAME_TOO_LONG: { status: 409 },
  NOT_FAST_FORWARD: { status: 409 },
  OBJECT_TOO_LARGE: { status: 409 },
  PACK_TOO_LARGE: { status: 409 },
  PATH_BUSY: { status: 409 },
  PATH_IS_FILE: { status: 409 },
  ROOT_PUSH: { status: 409 },
  STALE_BASE: { status: 409 },
  STALE_VIEW: { status: 409 },
  SYMLINK_ESCAPES: { status: 409 },
  TAG_REFUSED: { status: 409 },
  TOMBSTONED: { status: 409 },
  TOO_MANY_COMMITS: { status: 409 },
  TOO_MANY_FILES: { status: 409 },
  VIEW_APPEARED: { status: 409 },

  // Proposals
  INVALID_FILE: { status: 400 },
  OVERRIDE_DISABLED: { status: 403 },
  SELF_APPROVAL: { status: 403 },
  BLOCKED_TOO_LONG: { status: 409 },
  AMBIGUOUS_REWRITE: { status: 409 },
  BASE_CHANGED: { status: 409 },
  COMMIT_DROPPED: { status: 409 },
  CONFLICT: { status: 409 },
  EDIT_MISMATCH: { status: 409 },
  HEAD_CHANGED: { status: 409 },
  INVALID_TOPIC: { status: 409 },
  NOT_REVERTIBLE: { status: 409 },
  PROPOSAL_ENDED: { status: 409 },
  PUBLISHED_FOR_REVIEW: { status: 409 },
  SUPERSEDED: { status: 409 },
  SEVERAL_MERGE_BASES: { status: 409 },
  TOO_MANY_CLASHES: { status: 409, retry: true },
  TOO_MANY_COMMENTS: { status: 409 },
  UNRELATED_HISTORY: { status: 409 },

  // Policy and leases
  UNTRUSTED_ATTESTATION: { status: 403 },
  CHECK_FAILED: { status: 409 },
  CHECK_CANCELLED: { status: 409 },
  RUN_ENDED: { status: 409 },
  FENCE_REQUIRED: { status: 409 },
  LEASE_HELD: { status: 409 },
  POLICY_BLOCKED: { status: 409 },
  POLICY_CHANGED: { status: 409 },
  POLICY_DENIED: { status: 409 },
  STALE_FENCE: { status: 409 },

  // Secrets
  CANNOT_PURGE: { status: 409 },
  HISTORY_PURGED: { status: 409 },
  SECRET_FOUND: { status: 409 },
  SECRET_SCAN_LIMIT: { status: 409 },

  // Moves
  DIRECTORY_MOVED: { status: 409 },
  MOVE_REFUSED: { status: 409 },
  MOVE_TARGET_TAKEN: { status: 409 },
  MOVE_WIDENS_ACCESS: { status: 409 },

  // Branches
  BRANCH_PROTECTED: { status: 403 },
  BRANCH_IN_USE: { status: 409 },
  NOTHING_TO_BACKPORT: { status: 409 },
  TOO_MANY_BRANCHES: { status: 409 },

  // Mounts
  INVALID_REF: { status: 409 },
  MOUNT_NESTED: { status: 409 },
  MOUNT_PATH_TAKEN: { status: 409 },
  MOUNT_READ_ONLY: { status: 409 },
  NO_DEFAULT_BRANCH: { status: 409 },
  REF_CONFLICT: { status: 409 },
  REF_RESERVED: { status: 409 },
  STALE_REF: { status: 409 },

  // Reads, tags and events
  FETCH_REFUSED: { status: 400 },
  INVALID_TAG_NAME: { status: 400 },
  NOT_A_DIRECTORY: { status: 400 },
  NOT_A_FILE: { status: 400 },
  NOT_TEXT: { status: 400 },
  UNKNOWN_REVISION: { status: 404 },
  COMMIT_NOT_LANDED: { status: 409 },
  EVENT_UNKNOWN: { status: 409 },
  TAG_BY_PUSH: { status: 409 },
  TAG_EXISTS: { status: 409 },
  EVENTS_EXPIRED: { status: 410 },
  READ_TOO_COSTLY: { status: 422 },

  // LFS. Never 422: git-lfs takes that for a complaint about Content-Type, and pushes on without the object.
  LFS_HASH_MISMATCH: { status: 400 },
  LFS_OBJECT_TOO_LARGE: { status: 400 },
  LFS_SIZE_MISMATCH: { status: 400 },
  LFS_OBJECT_MISSING: { status: 404 },
  LFS_LOCKED: { status: 409 },

  // Storage and backups
  BACKUP_DAMAGED: { status: 409 },
  BACKUP_INCOMPLETE: { status: 409 },
  STORE_DAMAGED: { status: 409 },
  TARGET_NOT_EMPTY: { status: 409 },
  UPKEEP_FAILED: { status: 500, exit: EXIT.error },
  NO_WORKER: { status: 503, retry: true },
  STORE_BUSY: { status: 503, retry: true },

  // Worktrees
  HOST_REQUIRED: { status: 400 },
  INVALID_BASE: { status: 400 },
  INVALID_NAME: { status: 400 },
  NOT_A_CHECKOUT: { status: 400 },
  OUTSIDE_ROOTS: { status: 403 },
  AMBIGUOUS_NAME: { status: 409 },
  BASE_MOVED: { status: 409 },
  BASE_NOT_FOUND: { status: 409 },
  BASE_NOT_LOCAL: { status: 409 },
  DIRECTORY_REPLACED: { status: 409 },
  GIT_FAILED: { status: 409 },
  IGNORED_FILES: { status: 409 },
  MERGE_CONFLICT: { status: 409 },
  MERGE_IN_PROGRESS: { status: 409 },
  NAME_TAKEN: { status: 409 },
  NESTED_REPOSITORY: { status: 409 },
  NO_LANDING_PATH: { status: 409 },
  NOT_ON_BRANCH: { status: 409 },
  OUTCOME_UNPROVEN: { status: 409 },
  REPOSITORY_MISSING: { status: 409 },
  REPOSITORY_REPLACED: { status: 409 },
  UNSAVED_WORK: { status: 409 },
  WORKTREE_CHANGED: { status: 409 },
  WORKTREE_HELD: { status: 409 },
  WORKTREE_LOCKED: { status: 409 },
  WORKTREE_MISSING: { status: 409 },
  WORKTREE_RETIRING: { status: 409 },
  WORKTREE_ARCHIVED: { status: 410 },
  UNSUPPORTED_PLATFORM: { status: 501 },
  HOST_AWAY: { status: 503, retry: true },
} satisfies Record<string, RefusalTraits>;

export type RefusalCode = keyof typeof CATALOGUE;

/** Every refusal's code. A released code keeps its name and its status, and the manual explains each. */
export const REFUSALS: Record<RefusalCode, RefusalTraits> = CATALOGUE;
