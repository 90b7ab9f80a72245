// An operation's kind, and a schedule's name, is the name of its workflow.
export { fileIndex, mirror, outbox, webhook } from './events';
export * from './proposals';
export * from './push';
export * from './trains';
export * from './upkeep';
export * from './worktrees';
