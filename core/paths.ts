import { isRefusal, overLimit, refusal, type Refusal } from './refusal';
import { oneLine, toBytes, type ByteString } from './text';

/** An absolute, normalised path in the monorepo, such as `/` or `/app/web`. */
export type RepoPath = string & { readonly brand: 'RepoPath' };

export const ROOT = '/' as RepoPath;

export interface PathLimits {
  pathBytes: number;
  nesting: number;
}

/** For a path that the operator gives, or that the server will check again. */
export const NO_PATH_LIMITS: PathLimits = { pathBytes: Infinity, nesting: Infinity };

/** Code points that HFS+ skips when it compares names. */
const IGNORED_BY_HFS = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
/** Names that some file system takes for `.git`, `.gitmodules` or `.gitattributes`. Git refuses them as directories. */
const RESERVED =
  /^(\.git|git~1|\.gitmodules|gitmod~[1-4]|\.gitattributes|gitatt~[1-4]|(?=.{8}(?![^. :]))(gi7eba|gi7d29|gi7eb|gi7d2|gi7e|gi7d|gi7|gi|g|)~[1-9]\d*)[. ]*(:.*)?$/i;

function nameProblem(name: string): string | undefined {
  if (name === '.' || name === '..') return 'is not a name';
  if (/[\p{Cc}\p{Cs}]/u.test(name)) return 'holds a control character';
  const spellings = name.replace(IGNORED_BY_HFS, '').split('\\');
  return spellings.some((spelling) => RESERVED.test(spelling)) ? 'is reserved by Git' : undefined;
}

/** Reads a directory's path as people type it: extra slashes, or no leading one, change nothing. */
export function parsePath(text: string, limits: PathLimits): RepoPath | Refusal {
  const names = text.split('/').filter(Boolean);
  const path = `/${names.join('/')}`;
  if (Buffer.byteLength(path) > limits.pathBytes) {
    return overLimit('PATH_TOO_LONG', 'The path has too many bytes', 'pathBytes', limits.pathBytes, 'Shorten it.');
  }
  if (names.length > limits.nesting) return nestedTooDeep(limits.nesting);
  for (const name of names) {
    const problem = nameProblem(name);
    if (problem) return refusal('INVALID_PATH', `"${oneLine(name)}" ${problem}.`, 'Choose another path.');
  }
  return path as RepoPath;
}

/** Like `parsePath`, for a path that may name a file: `.gitmodules` and `.gitattributes` can come last. */
export function parseFilePath(text: string, limits: PathLimits): RepoPath | Refusal {
  const [, directory, name] = /^(.*\/|)(\.gitmodules|\.gitattributes)$/s.exec(text) ?? [];
  const parsed = parsePath(directory ?? text, limits);
  return name === undefined || isRefusal(parsed) ? parsed : childOf(parsed, name);
}

export function nestedTooDeep(limit: number): Refusal {
  return overLimit('NESTED_TOO_DEEP', 'Directories are nested too deeply', 'nesting', limit, 'Flatten them.');
}

/** Whole components only: /a/foo does not cover /a/foobar. */
export function covers(scope: RepoPath, path: RepoPath): boolean {
  return scope === ROOT || path === scope || path.startsWith(`${scope}/`);
}

/** Whether one lies at or inside the other. */
export function overlaps(one: RepoPath, other: RepoPath): boolean {
  return covers(one, other) || covers(other, one);
}

export function isBelow(parent: RepoPath, path: RepoPath): boolean {
  return path !== parent && covers(parent, path);
}

export function childOf(path: RepoPath, name: string): RepoPath {
  return `${path === ROOT ? '' : path}/${name}` as RepoPath;
}

/** The names that lead from `base` down to `path`, as trees store them. */
export function namesOf(path: RepoPath, base: RepoPath = ROOT): ByteString[] {
  return toBytes(path.slice(base.length)).split('/').filter(Boolean);
}

/** Every directory above `path`, the root first. */
export function ancestorsOf(path: RepoPath): RepoPath[] {
  const names = path.split('/').filter(Boolean);
  return names.map((_, depth) => `/${names.slice(0, depth).join('/')}` as RepoPath);
}

/** The path part of a directory's Git URL. */
export function urlPathOf(path: RepoPath): string {
  return `${path.split('/').map(encodeURIComponent).join('/')}.git`;
}
