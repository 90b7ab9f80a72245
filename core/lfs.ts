import type { ByteString } from './text';

/** What a pointer file says. `oid` is a SHA-256. */
export interface LfsObject {
  oid: string;
  size: number;
}

/** Git LFS takes no longer file for a pointer. */
export const LONGEST_POINTER_BYTES = 1023;

const POINTER =
  /^\s*version https?:\/\/(?:git-lfs\.github\.com\/spec\/v1|hawser\.github\.com\/spec\/v1|git-media\.io\/v\/2)\r?\n(?:ext-.*\r?\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*$/;

export function parsePointer(content: ByteString): LfsObject | undefined {
  const [, oid, size] = (content.length <= LONGEST_POINTER_BYTES && POINTER.exec(content)) || [];
  return oid === undefined ? undefined : { oid, size: Number(size) };
}

export function pointerTo({ oid, size }: LfsObject): ByteString {
  return `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${size}\n`;
}

/** The objects that any reader of pointers, however lenient, could take a small file to point at. */
export function pointedOids(content: ByteString): string[] {
  if (!/^\W*(version|ext-)/.test(content)) return [];
  return [...content.matchAll(/oid sha256:([0-9a-f]{64})/g)].map(([, oid = '']) => oid);
}
