import picomatch from 'picomatch';
import { toBytes, type ByteString } from '../text';

/** Tests a path that is relative to the policy's directory. */
export type Matcher = (path: ByteString) => boolean;

const OPTIONS = { dot: true, noextglob: true, nonegate: true, posix: true, fastpaths: false, flags: 's' };
const CLASS = /\[[!^]?[^\]/]+\]/g;
const ALL_BELOW = /(\/\*\*)+$/;
const CHOICE = /\{[^{}]*,[^{}]*\}/g;

function compile(glob: string): RegExp {
  // The library would pass these on to the regular expression, and take dir/** for dir itself too.
  const plain = toBytes(glob).replace(/[()|"+]/g, '\\$&');
  return picomatch.makeRe(plain.replace(ALL_BELOW, '/**/*'), OPTIONS);
}

/** Why a glob would not match what its writer meant. A rule that silently matches nothing is an open gate. */
export function globProblem(glob: string): string | undefined {
  if (glob.startsWith('!')) return 'cannot be negated';
  if (glob.startsWith('/')) return "is relative to the policy's directory, so it has no leading slash";
  if (glob.endsWith('/')) return 'cannot end in a slash: write dir/**';
  if (glob !== glob.trim()) return 'begins or ends with white space';
  if (glob.includes('\\')) return 'cannot hold a backslash: write / between names, and [*] for a plain *';
  if (glob.split('/').some((name) => ['', '.', '..'].includes(name))) return 'has an empty name, . or ..';
  if (glob.match(CLASS)?.some((text) => /[^ -~]|\[:/.test(text))) return 'takes only ASCII characters inside [ ]';
  const rest = glob.replace(CLASS, '?');
  if (rest.match(CHOICE)?.some((text) => /\*\*|\.\./.test(text))) return 'cannot hold ** or .. inside { }';
  if (/[[{}]/.test(rest.replace(CHOICE, '?'))) return 'has a [ or { that is not like [a-z] or {key,pem}';
  if (/[^/]\*\*|\*\*[^/]/.test(rest)) return 'takes ** only as a whole name, as in **/*.key';
  // This is what the library makes of a pattern that it cannot compile.
  return compile(glob).source === '$^' ? 'has a range that runs backwards' : undefined;
}

/** Only `*`, `**`, `?`, `[…]` and `{…}` are special. They match dotfiles, newlines and bytes that are not UTF-8. */
export function matcherOf(globs: string[]): Matcher {
  const patterns = globs.map(compile);
  return (path) => patterns.some((pattern) => pattern.test(path));
}

/** For rules that restrict: dir and dir/** both cover all that lies in it, and a file or symlink in its place. */
export function coveringMatcherOf(globs: string[]): Matcher {
  return matcherOf(globs.flatMap((glob) => [glob.replace(ALL_BELOW, ''), `${glob}/**`]));
}
