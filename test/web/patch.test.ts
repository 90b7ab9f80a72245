import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { changedSpans, parsePatch, textOfLine } from '../../web/viewers/patch';
import { run, scratch } from '../support/basics';

const LINES = ['a', 'b', 'let a = 1;', '', ' ', '+a', '-- a', '@@ -1 +1 @@', '\\ a', 'a\r'];
const text = fc.array(fc.constantFrom(...LINES), { maxLength: 20 }).map((lines) => lines.join('\n'));

test("every line of git's patch is shown once, with its number, in both layouts", async () => {
  const cwd = scratch('patch');
  const property = fc.asyncProperty(text, text, async (before, after) => {
    writeFileSync(join(cwd, 'before'), before);
    writeFileSync(join(cwd, 'after'), after);
    const { stdout } = await run('git', ['diff', '--no-index', '-U1', 'before', 'after'], { cwd });
    const patch = stdout.slice(Math.max(0, stdout.search(/^@@/m)));
    const hunks = parsePatch(patch);

    const lines = hunks.flatMap((hunk) => hunk.lines);
    expect(lines).toHaveLength(patch.split('\n').filter((line) => /^[-+ ]/.test(line)).length);
    for (const [column, [side, source]] of Object.entries({ before, after }).entries()) {
      const own = lines.filter((line) => line[side]);
      expect(own.map(textOfLine)).toEqual(own.map((line) => source.split('\n')[line[side] - 1]));
      const split = hunks.flatMap(({ pairs }) => pairs.flatMap((pair) => pair[column] ?? []));
      expect(split.map((line) => line[side])).toEqual(own.map((line) => line[side]));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a changed line is compared with the new line that is most like it', () => {
  const [{ lines }] = parsePatch('@@ -1 +1,2 @@\n-send(card, 1);\n+const key = 7;\n+send(card, key);\n');

  expect(lines.map((line) => changedSpans(line).map((span) => textOfLine(line).slice(...span)))).toEqual([
    ['1'],
    [],
    ['key'],
  ]);
});
