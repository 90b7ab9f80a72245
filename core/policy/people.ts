import type { Requester } from '../access';

export type Person = Pick<Requester, 'name' | 'groups'>;

/** No token's name begins with `@`. */
export function isGroup(entry: string): boolean {
  return entry.startsWith('@');
}

/** The entries of a policy's list that stand for this token. */
export function entriesFor({ name, groups }: Person): string[] {
  return [name, ...groups.map((group) => `@${group}`)];
}

const LISTED_STRANGERS = 20;

/** What is allowed in a policy, and is probably a mistake. `strangers` are its people that no valid token answers to. */
export function policyWarnings(path: string, strangers: string[]): string[] {
  const warnings = strangers
    .slice(0, LISTED_STRANGERS)
    .map((entry) => `No valid token is ${isGroup(entry) ? 'in the group' : 'named'} ${entry}.`);
  if (strangers.length > LISTED_STRANGERS)
    warnings.push(`Nobody has ${strangers.length - LISTED_STRANGERS} more of its names.`);
  if (path.includes('*')) {
    warnings.push(
      `The * in ${path} is no wildcard. To match many directories, use protectedPaths in a policy above them.`,
    );
  }
  return warnings;
}
