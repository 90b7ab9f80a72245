import { covers, type RepoPath } from './paths';

/** An event as receivers and streams get it. */
export interface NumberedEvent {
  number: number;
  id: string;
  type: string;
  timestamp: Date;
  data: { path?: RepoPath } & Record<string, unknown>;
}

/** A list that is absent lets everything through. */
export interface EventFilter {
  types?: string[];
  paths?: RepoPath[];
}

export const TYPE_PATTERN = /^(\*|(repo|mount|proposal|policy|lease|tag)\.(\*|[a-z][\w.-]*))$/;
export const TYPE_PATTERN_HELP =
  'takes a type such as repo.push, or repo.*, mount.*, proposal.*, policy.*, lease.* or tag.*';

/** An event above a wanted path counts, since a push to /app may change /app/web. */
export function matches({ types, paths }: EventFilter, { type, data: { path } }: NumberedEvent): boolean {
  const isType = (pattern: string): boolean =>
    pattern.endsWith('*') ? type.startsWith(pattern.slice(0, -1)) : type === pattern;
  const overlaps = (wanted: RepoPath): boolean => path === undefined || covers(wanted, path) || covers(path, wanted);
  return (types?.some(isType) ?? true) && (paths?.some(overlaps) ?? true);
}

/** How a stretch of background work ended: nothing is left, or it goes on after a pause. */
export type Shift = { idle: true } | { idle?: undefined; pauseMs: number };
