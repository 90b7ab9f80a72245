import { spawnSync } from 'node:child_process';
import { isRefName, judgeRefNames, judgeUpdates } from '../../core/mounts';
import { ZERO } from '../../core/oid';
import fc from 'fast-check';

const ID = 'a'.repeat(40);
const create = (ref: string) => ({ ref, oldId: ZERO, newId: ID });

test('a name is a ref exactly when git says so', () => {
  const odd = fc.constantFrom(
    '/',
    '.',
    '.lock',
    '@',
    '{',
    '~',
    '^',
    ':',
    '?',
    '*',
    '[',
    ']',
    '\\',
    ' ',
    '\x7f',
    '-',
    'é',
  );
  const pieces = fc.array(fc.oneof(fc.constantFrom('a', '/', '.', '.lock', '@', '{'), fc.constant('b'), odd), {
    maxLength: 4,
  });
  fc.assert(
    fc.property(pieces, (parts) => {
      const name = `refs/heads/${parts.join('')}`;
      expect(isRefName(name)).toBe(spawnSync('git', ['check-ref-format', name]).status === 0);
    }),
    { seed: 7, numRuns: 200 },
  );
});

test.each([[['HEAD']], [['refs/main']], [['refs/heads/a', 'refs/heads/a']], [[`refs/heads${'/a'.repeat(15)}`]]])(
  '%j is refused',
  (refs) => expect(judgeRefNames(refs.map(create))?.code).toBe('INVALID_REF'),
);

test('updates pass exactly when no resulting ref lies inside another', () => {
  const name = fc
    .array(fc.constantFrom('a', 'ab', 'b'), { minLength: 1, maxLength: 3 })
    .map((parts) => `refs/heads/${parts.join('/')}`);
  const names = fc.uniqueArray(name, { maxLength: 4 });
  fc.assert(
    fc.property(names, names, (present, toggled) => {
      const updates = toggled.map((ref) => (present.includes(ref) ? { ref, oldId: ID, newId: ZERO } : create(ref)));
      const after = [...present, ...toggled].filter((ref) => present.includes(ref) !== toggled.includes(ref));
      const clash = after.some((one) => after.some((other) => other.startsWith(`${one}/`)));
      expect(judgeUpdates(new Map(present.map((ref) => [ref, ID])), updates)?.code).toBe(
        clash ? 'REF_CONFLICT' : undefined,
      );
    }),
    { seed: 7, numRuns: 500 },
  );
});
