export const namesOf = (path: string): string[] => path.split('/').filter(Boolean);
export const pathOf = (names: string[]): string => `/${names.join('/')}`;
export const parentOf = (path: string): string => pathOf(namesOf(path).slice(0, -1));

/** Whole components only: /a/foo does not cover /a/foobar. */
export function covers(directory: string, path: string): boolean {
  return directory === '/' || path === directory || path.startsWith(`${directory}/`);
}
