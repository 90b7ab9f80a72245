/** A Git object id: 40 lower-case hex digits. */
export type Oid = string;

/** The length of an id where Git stores it as bytes. */
export const ID_BYTES = 20;

export const ZERO: Oid = '0'.repeat(40);
export const EMPTY_TREE: Oid = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';

export function isOid(text: string): boolean {
  return /^[0-9a-f]{40}$/.test(text);
}
