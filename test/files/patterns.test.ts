import fc from 'fast-check';
import { Budget, BudgetSpent, ruleOf, Rules } from '../../core/files/patterns';
import { attributesOf, parseAttributes, parseIgnore } from '../../core/files/rule-files';
import { parsePointer, pointerTo } from '../../core/lfs';
import { Clone } from '../support';

const NAMES = ['a', 'b', 'ab', 'a.c', 'B', 'a b', '[', ']', '!a', '#a', '*', '-', '1', 'a '];
const PATHS = fc.sample(fc.array(fc.constantFrom(...NAMES, 'a', 'a', 'b'), { minLength: 1, maxLength: 4 }), {
  seed: 5,
  numRuns: 150,
});
const SETS = ['[ab]', '[!a]', '[^a]', '[a-c]', '[c-a]', '[]a]', '[!]]', '[a-]', '[[:upper:]]', '[[:digit:]b]', '[\\]]'];
const piece = fc.constantFrom(...'aab**?', '.c', '\\*', '\\ ', '\\!', '\\#', '[[:nope:]]', ...SETS);
const name = fc.oneof(
  { weight: 6, arbitrary: fc.string({ unit: piece, minLength: 1, maxLength: 2 }) },
  { weight: 2, arbitrary: fc.constant('**') },
);
const pattern = fc
  .tuple(
    fc.constantFrom('', '', '', '/'),
    fc.array(name, { minLength: 1, maxLength: 3 }),
    fc.constantFrom('', '', '', '/'),
  )
  .map(([start, names, end]) => start + names.join('/') + end);

/** Files as people save them. */
function filesOf(line: fc.Arbitrary<string>, seed: number) {
  const file = fc
    .tuple(
      fc.constantFrom('', '\ufeff'),
      fc.array(line, { minLength: 1, maxLength: 5 }),
      fc.constantFrom('\n', '\r\n', '\n\n'),
    )
    .map(([bom, lines, end]) => bom + lines.join(end) + (lines.length % 2 ? end : ''));
  return fc.sample(fc.tuple(file, file), { seed, numRuns: 120 });
}

const bytes = (text: string) => Buffer.from(text).toString('latin1');
const unlimited = () => new Budget(Infinity);

/** Puts each case in a directory of its own, with one file at its top and one in `a`, and asks git about every path. */
async function askGit(file: string, cases: string[][], args: string[], more = {}) {
  const repo = await Clone.init();
  repo.write(more);
  cases.forEach(([top, inner], index) => repo.write({ [`${index}/${file}`]: top, [`${index}/a/${file}`]: inner }));
  const input = cases.flatMap((_, index) => PATHS.map((names) => `${index}/${names.join('/')}\0`)).join('');
  return (await repo.run([...args, '--stdin', '-z'], { input })).stdout.split('\0');
}

test('a file is ignored exactly when git ignores it', async () => {
  const line = fc.tuple(fc.constantFrom('', '', '', '!', '!', '#'), pattern, fc.constantFrom('', '', '  '));
  const cases = filesOf(
    line.map((parts) => parts.join('')),
    1,
  );
  const byGit = new Set(await askGit('.gitignore', cases, ['check-ignore']));
  expect(byGit.size).toBeGreaterThan(1000);

  const wrong = cases.flatMap(([top, inner], index) =>
    PATHS.filter((names) => {
      let rules = new Rules<boolean>(unlimited()).plus('top', parseIgnore(bytes(top)));
      const isIgnored = names.some((one, depth) => {
        const [strongest] = rules.matching(one, depth < names.length - 1 || names.join() === 'a');
        rules = rules.enter(one);
        if (depth === 0 && one === 'a') rules = rules.plus('inner', parseIgnore(bytes(inner)));
        return strongest?.meaning;
      });
      return isIgnored !== byGit.has(`${index}/${names.join('/')}`);
    }).map((names) => ({ top, inner, names })),
  );
  expect(wrong.slice(0, 3)).toEqual([]);
});

test('a file has the attributes that git gives it', async () => {
  const words = fc.constantFrom('text', '-text', '!text', 'text=auto', 'binary', '-binary', 'big', '!big', 'b@d');
  const quoted = pattern.map((text) => `"${text.replaceAll('\\', '\\\\').replace('a', '\\141')}"`);
  const line = fc.tuple(
    fc.constantFrom('', '', ' ', '#', '!'),
    fc.oneof(pattern, quoted),
    fc.array(words, { minLength: 1, maxLength: 3 }),
  );
  const cases = filesOf(
    line.map(([start, text, all]) => `${start}${text}\t${all.join(' ')}`),
    2,
  );
  const root = '[attr]big binary text=big\n';
  const answers = await askGit('.gitattributes', cases, ['check-attr', 'text'], { '.gitattributes': root });
  expect(new Set(answers.filter((_, index) => index % 3 === 2)).size).toBe(5);

  const wrong = cases.flatMap(([top, inner], index) =>
    PATHS.map((names, number) => {
      let rules = new Rules<never>(unlimited()).plus('top', parseAttributes(bytes(top)).rules as never);
      for (const [depth, one] of names.slice(0, -1).entries()) {
        rules = rules.enter(one);
        if (depth === 0 && one === 'a') rules = rules.plus('inner', parseAttributes(bytes(inner)).rules as never);
      }
      const found = attributesOf(rules.matching(names.at(-1), false), parseAttributes(root).macros, () => {});
      const value = String(found.get('text')?.value);
      const ours = { true: 'set', false: 'unset', undefined: 'unspecified' }[value] ?? value;
      return { top, inner, names, ours, git: answers[3 * (index * PATHS.length + number) + 2] };
    }).filter(({ ours, git }) => ours !== git),
  );
  expect(wrong.slice(0, 3)).toEqual([]);
});

test('a pattern of many stars costs no more than its length times the name, and a budget stops even that', () => {
  const matching = (steps: number) =>
    new Rules(new Budget(steps)).plus('', [ruleOf(`${'*a'.repeat(100)}b*`, true)]).matching('a'.repeat(255), false);
  expect(matching(202 * 255)).toEqual([]);
  expect(() => matching(100)).toThrow(BudgetSpent);
});

test('a pointer is read as git-lfs writes it, with LF or CRLF, and nothing else is one', () => {
  const object = { oid: 'a'.repeat(64), size: 12 };
  const pointer = pointerTo(object);
  for (const text of [pointer, pointer.trim(), pointer.replaceAll('\n', '\r\n')])
    expect(parsePointer(text)).toEqual(object);
  for (const text of ['', `${pointer}more`, pointer.replace('aa', 'a'), pointer.padEnd(1024)]) {
    expect(parsePointer(text)).toBeUndefined();
  }
});
