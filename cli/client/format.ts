import type { Page } from '../../gateway/api/route';

export function examples(...commands: string[]): string {
  return `\nExample${commands.length > 1 ? 's' : ''}:\n${commands.map((command) => `  trunkline ${command}`).join('\n')}`;
}

/** To the second, in UTC. */
export function briefTime(iso: string | null): string | undefined {
  return iso?.replace(/\.\d+Z$/, 'Z');
}

export function withMore({ next }: Page<unknown>, listing: string): string {
  return next === null ? listing : `${listing}\nFor more, add: --cursor ${next}`;
}
