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

export function inUnits(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}
