// An operation's kind, and a schedule's name, is the name of its workflow.
export * from './push';
export * from './recovery';
export * from './expire';
export * from './mounts';
export * from './storage';
export * from './worktrees';
export * from './proposals';
export * from './outbox';
