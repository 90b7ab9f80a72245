import fc from 'fast-check';
import { PathRules } from '../../core/policy/changed-files';
import { globProblem } from '../../core/policy/glob';
import { toBytes } from '../../core/text';

function matcherOf(paths: string[]) {
  const rules = new PathRules({ agentAutonomy: { paths } });
  return (file: string) => rules.file(file).allAutonomous;
}

function coveringMatcherOf(deniedPaths: string[]) {
  const rules = new PathRules({ deniedPaths });
  return (file: string) => rules.file(file).denied === file;
}

const LETTERS = [...'aab..+()|"$^@!,- \né'];

/** Each piece of a name's pattern, with the regular expression that the manual promises for it. */
const PIECES = [
  ...LETTERS.map((letter) => [letter, toBytes(letter).replace(/\W/g, '\\$&')]),
  ...Array(6).fill(['*', '.*']),
  ['?', '.'],
  ['[a-b]', '[ab]'],
  ['[!a]', '[^a]'],
  ['[^a]', '[^a]'],
  ['[*+]', '[*+]'],
  ['{a,b.}', '(a|b\\.)'],
  ['{*a,b}', '(.*a|b)'],
];

const pieces = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 3 });

/** A glob is a list of these: `**`, or a name's pieces. */
const part = fc.oneof(
  { weight: 1, arbitrary: fc.constant('**' as const) },
  { weight: 3, arbitrary: pieces.filter((drawn) => textOf([drawn]) !== '**') },
);
const textOf = (parts) => parts.map((one) => (one === '**' ? one : one.map(([text]) => text).join(''))).join('/');
const glob = fc.array(part, { minLength: 1, maxLength: 3 }).filter((parts) => !globProblem(textOf(parts)));

const name = fc
  .array(fc.constantFrom(...LETTERS.map(toBytes), 'a', 'b', '\xff', '\\'), { minLength: 1, maxLength: 3 })
  .map((letters) => letters.join(''))
  .filter((text) => text !== '.' && text !== '..');
const PATHS = fc.sample(fc.array(name, { minLength: 1, maxLength: 4 }), { seed: 5, numRuns: 200 });

/** Name by name, with no library. A last `**` needs a name, since the path is a file's. */
function matches([first, ...rest], names: string[]): boolean {
  if (!first || names.length === 0) return !first && names.length === 0;
  if (first === '**') return rest.length === 0 || names.some((_, skipped) => matches(rest, names.slice(skipped)));
  const pattern = new RegExp(`^${first.map(([, source]) => source).join('')}$`, 's');
  return pattern.test(names[0]) && matches(rest, names.slice(1));
}

function covers(parts, names: string[]): boolean {
  if (parts.length > 1 && parts.at(-1) === '**') return covers(parts.slice(0, -1), names);
  return names.some((_, last) => matches(parts, names.slice(0, last + 1)));
}

test.each([
  ['permits matches the files that it names', matcherOf, matches],
  ['restricts also matches all that lies in a directory that it names', coveringMatcherOf, covers],
])('a glob that %s', (_promise, compile, reference) => {
  const seen = { true: 0, false: 0 };
  const property = fc.property(glob, (parts) => {
    const matcher = compile([textOf(parts)]);
    for (const names of PATHS) {
      const [file, wanted] = [names.join('/'), reference(parts, names)];
      seen[`${wanted}`]++;
      if (matcher(file) !== wanted) throw new Error(JSON.stringify({ glob: textOf(parts), file, wanted }));
    }
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
  expect(Math.min(seen.true, seen.false)).toBeGreaterThan(500);
});

test.each([
  ['**/.env', ['.env', 'a/.env', '.hidden/.env', 'a\nb/.env', '\xff/.env'], ['a.env', '.env.example', '.ENV']],
  ['*.key', ['a.key', '.key'], ['deep/a.key']],
  ['docs/**', ['docs/a', 'docs/.a/b'], ['docs', 'docs2/a', 'src/docs/a']],
  ['docs', ['docs'], ['docs/a']],
  ['**/*.{key,pem}', ['a.pem', 'b/a.key'], ['a.keys']],
  ['{src/gen,dist}/**', ['src/gen/a', 'dist/a'], ['src/a', 'gen/a']],
  ['**', ['', 'a/b'], []],
  ['{a,}', ['', 'a'], ['b']],
  ['[!]a]', ['b'], ['a', ']']],
  ['a[+-9]b', ['a.b', 'a/b'], ['aab']],
  ['*', ['a'], ['', 'a/b']],
  ['c++/[!a]*', ['c++/b'], ['c/b', 'c++/a']],
  ['app/[id]/*', ['app/[id]/page', 'app/i/page'], ['app/id/page']],
  ['[[]...all]/*', ['[...all]/page'], ['a/page']],
  ['é/*', [toBytes('é/a')], ['\xe9/a']],
])('%s matches just what it says', (text, yes, no) => {
  expect(globProblem(text)).toBeUndefined();
  expect([...yes, ...no].filter(matcherOf([text]))).toEqual(yes);
});

test.each([
  ['!docs', 'negated'],
  ['/docs', 'leading slash'],
  ['docs/', 'end in a slash'],
  ['./docs', 'empty name'],
  ['docs/** ', 'white space'],
  ['deploy\\**', 'backslash'],
  ['*.{key,pem', 'not like'],
  ['*.{key}', 'not like'],
  ['*.[ch', 'not like'],
  ['{**/.env,**/*.key}', 'inside { }'],
  ['**.key', 'whole name'],
  ['[é]', 'ASCII'],
  ['[z-a]', 'backwards'],
])('%j is refused, since it would miss what its writer meant', (text, cause) => {
  expect(globProblem(text)).toContain(cause);
});

test.each([
  [`${'*a'.repeat(100)}b`, 'a'.repeat(255)],
  [`${'**/a/'.repeat(100)}b`, `${'a/'.repeat(255)}c`],
  [`${'{a,a}'.repeat(100)}b`, 'a'.repeat(101)],
])(
  'a glob that would make a regular expression backtrack costs no more than its length for each byte',
  (glob, file) => {
    let points = 0;
    const rules = new PathRules({ deniedPaths: [glob] }, (more) => (points += more));
    expect(rules.file(file).denied).toBeUndefined();
    expect(points).toBeLessThan(4 * glob.length * file.length);
  },
);

test('a glob with more positions than are remembered still matches', () => {
  const matcher = matcherOf([`*a${'?'.repeat(24)}`]);
  const letters = fc.string({ unit: fc.constantFrom('a', 'b'), minLength: 200, maxLength: 200 });
  for (const file of fc.sample(letters, { seed: 5, numRuns: 100 })) expect(matcher(file)).toBe(file.at(-25) === 'a');
});
