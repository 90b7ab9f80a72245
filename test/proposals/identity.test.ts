import { Random } from '../../bench/support/random';
import { sketchOf, type Relative, type Sketch } from '../../core/proposals/identity';
import { digestOfLines } from '../../core/proposals/reviews';
import { MOST_STACKED, planSlots, type Plan } from '../../core/proposals/slots';
import { parseCommit } from '../../git/commit';

/** All by one author, in one second and in one file, as a script makes them. */
function sketch(id: string, more: Partial<Sketch> = {}): Sketch {
  return {
    id,
    changeIds: [],
    authored: 'A 1',
    subject: id[0],
    isRewritten: false,
    isMerge: false,
    files: ['f'],
    ...more,
  };
}

function relative(id: number, commits: Sketch[], more: Partial<Relative> = {}): Relative {
  return {
    id,
    head: commits.at(-1).id,
    commits,
    stacked: false,
    parentId: null,
    needsMending: false,
    isOnItsWay: false,
    ...more,
  };
}

function targetsOf(commits: Sketch[], relatives: Relative[], more = {}) {
  const plan = planSlots({ commits, head: commits.at(-1).id, ...more }, relatives);
  return 'code' in plan ? plan.code : plan.slots.map(({ target }) => target?.id);
}

test.each([
  ['the same author, date and file', {}, {}, 1],
  ['another date', {}, { authored: 'A 2' }, undefined],
  ['no file in common', {}, { files: ['g'] }, undefined],
  ['no file on either side', { files: [] }, { files: [] }, 1],
  ['only a change id in common', { changeIds: ['I1'] }, { changeIds: ['I1'], authored: 'B 2', files: [] }, 1],
  ['all in common but its change id', { changeIds: ['I1'] }, { changeIds: ['I2'] }, undefined],
  ['a change id that the first had not', {}, { changeIds: ['I2'] }, 1],
])('a commit with %s', (_, old, fresh, target) => {
  expect(targetsOf([sketch('b', fresh)], [relative(1, [sketch('a', old)])])).toEqual([target]);
});

test('a proposal that is on its way is only updated by a commit that shows that it was rewritten', () => {
  const relatives = [relative(1, [sketch('a')], { isOnItsWay: true })];
  expect(targetsOf([sketch('b')], relatives)).toEqual([undefined]);
  expect(targetsOf([sketch('b', { isRewritten: true })], relatives)).toEqual([1]);
});

test.each([
  ['', 'Subject\n\nBody\n\nChange-Id: I1\nSigned-off-by: A\n', ['I1']],
  ['', 'Subject\r\n\r\nchange-id:I1 \r\n\r\n', ['I1']],
  ['change-id kxyz\n', 'Subject\n\nChange-Id: I1', ['kxyz', 'I1']],
  ['', 'Revert\n\nChange-Id: I1\n\nThat was quoted.\n', []],
  ['', 'Change-Id: I1\n', []],
])('the change ids of %j %j', (header, message, ids) => {
  const text = `tree ${'0'.repeat(40)}\nauthor A <a> 1 +0000\ncommitter A <a> 1 +0000\n${header}\n${message}`;
  expect(sketchOf({ id: 'a', ...parseCommit(Buffer.from(text)) }, []).changeIds).toEqual(ids);
});

test('however a stack is reordered, rewritten and added to, each commit keeps its proposal', () => {
  const random = new Random('stacks');
  for (let turn = 0; turn < 500; turn++) {
    const names = [...'abcdef'].slice(0, random.between(1, 6));
    const relatives = names.map((name, at) =>
      relative(at + 1, [sketch(name)], { stacked: true, parentId: at || null }),
    );
    const kept = random.between(0, names.length);
    const moved = [...names.slice(kept), ...'xy'.slice(random.between(0, 2))].sort(() => random.fraction() - 0.5);
    const pushed = [...names.slice(0, kept), ...moved.map((name) => `${name}2`)].map((id) => sketch(id));

    expect(targetsOf(pushed, relatives)).toEqual(pushed.map(({ id }) => names.indexOf(id[0]) + 1 || undefined));
  }
});

test('a stack has as many proposals as the limit, and not one more', () => {
  const commits = Array.from({ length: MOST_STACKED + 1 }, (_, at) => sketch(`c${at}`));
  expect(targetsOf(commits.slice(1), [], { stack: true })).toHaveLength(MOST_STACKED);
  expect(targetsOf(commits, [], { stack: true })).toBe('TOO_MANY_COMMITS');
});

test("a new commit between two of a proposal's stays with them, and another proposal's is refused", () => {
  const [a, b, c] = [sketch('a'), sketch('b'), sketch('c')];
  const relatives = [relative(1, [a, b], { stacked: true }), relative(2, [c], { stacked: true, parentId: 1 })];
  const plan = planSlots({ commits: [a, sketch('x'), sketch('b2'), sketch('c2')], head: 'c2' }, relatives) as Plan;

  expect(plan.slots.map(({ commits }) => commits)).toEqual([['a', 'x', 'b2'], ['c2']]);
  expect(targetsOf([a, sketch('c2'), sketch('b2')], relatives)).toBe('AMBIGUOUS_REWRITE');
});

test("the digest of an edit's lines does not depend on the rest of the file, and does on the edit", () => {
  const random = new Random('lines');
  const lines = (count: number) => Array.from({ length: count }, () => `${random.pick([...'abc', ''])}\n`).join('');
  for (let turn = 0; turn < 300; turn++) {
    const [old, mine] = [lines(random.between(0, 2)), `mine\n${lines(random.between(0, 2))}`];
    const digest = (text: string, above = lines(5), below = lines(5)) =>
      digestOfLines(above + old + below, above + text + below);

    expect(digest(mine)).toBe(digest(mine));
    expect(digest(`${mine}more\n`)).not.toBe(digest(mine));
  }
});
