import type { Me } from './session';

export const namesOf = (path: string): string[] => path.split('/').filter(Boolean);
export const pathOf = (names: string[]): string => `/${names.join('/')}`;
export const parentOf = (path: string): string => pathOf(namesOf(path).slice(0, -1));

/** Whole components only: /a/foo does not cover /a/foobar. */
export function covers(directory: string, path: string): boolean {
  return directory === '/' || path === directory || path.startsWith(`${directory}/`);
}

/** Only for choosing what to ask for: the server decides. */
export function reads({ name, readPaths }: Me, path: string): boolean {
  return !name || readPaths.some((directory) => covers(directory, path));
}
