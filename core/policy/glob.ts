import picomatch from 'picomatch';
import { toBytes, type ByteString } from '../text';

/** Tests a path that is relative to the policy's directory. */
export type Matcher = (path: ByteString) => boolean;

/** Why a glob could never match what its writer meant, if it could not. */
export function globProblem(glob: string): string | undefined {
  if (glob.startsWith('!')) return 'cannot be negated';
  if (glob.startsWith('/')) return "is relative to the policy's directory, so it has no leading slash";
  if (glob.endsWith('/')) return 'cannot end in a slash: write dir/**';
  return glob.split('/').some((name) => ['', '.', '..'].includes(name)) ? 'has an empty name, . or ..' : undefined;
}

/** Only `*`, `**`, `?`, `[…]` and `{…}` are special. They match dotfiles, newlines and bytes that are not UTF-8. */
export function matcherOf(globs: string[]): Matcher {
  const patterns = globs.map((glob) => {
    const plain = toBytes(glob).replace(/\\.|[()|"]/gs, (text) => (text.length === 1 ? `\\${text}` : text));
    return picomatch.makeRe(plain, { dot: true, noextglob: true, nonegate: true, fastpaths: false, flags: 's' });
  });
  return (path) => patterns.some((pattern) => pattern.test(path));
}

/** For rules that restrict: naming a directory covers all that lies in it. */
export function coveringMatcherOf(globs: string[]): Matcher {
  return matcherOf(globs.flatMap((glob) => [glob, `${glob}/**`]));
}
