import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { followLine, hunksOf } from '../../core/proposals/comments';
import { scratch } from '../support';

test("by git's patch, every line that an edit keeps is found where it went, and no other is found", () => {
  const directory = scratch('lines');
  const [from, to] = [join(directory, 'from'), join(directory, 'to')];
  const fates = fc.array(fc.constantFrom('kept', 'kept', 'added', 'removed'), { maxLength: 30, size: 'max' });
  const check = (edit: string[]) => {
    // Each line looks like the start of a hunk, and none must be taken for one.
    const without = (fate) => edit.flatMap((one, index) => (one === fate ? [] : `@@ -${index} +1 @@\r@@ -1 +1,9 @@\n`));
    const [before, after] = [without('added'), without('removed')];
    writeFileSync(from, before.join(''));
    writeFileSync(to, after.join(''));
    const hunks = hunksOf(
      spawnSync('git', ['diff', '--no-index', '--no-color', '--unified=0', from, to]).stdout.toString(),
    );

    expect(before.map((_, index) => followLine(index + 1, hunks))).toEqual(
      before.map((text) => after.indexOf(text) + 1 || undefined),
    );
  };
  fc.assert(fc.property(fates, check), { seed: 7, numRuns: 80 });
});
