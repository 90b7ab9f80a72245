import fc from 'fast-check';
import { EMPTY_TREE } from '../../core/oid';
import { ROOT, type RepoPath } from '../../core/paths';
import { NO_FILES, PathRules, together } from '../../core/policy/changed-files';
import { Budget, ifSmall } from '../../git/budget';
import { changesClash, mergeTrees } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import { encodeTree } from '../../git/tree';
import { addTree, changedFiles } from '../../git/tree-paths';
import { Tally } from '../../monorepo/policy/tally';

/** A number is a file's content. */
type Directory = { [name: string]: Directory | number };

const objects = new Drafts({ read: async () => undefined });
const treeOf = (entries: [string, string | number][]) =>
  addTree(
    objects,
    encodeTree(
      entries.map(([name, id]) =>
        typeof id === 'string' ? { mode: '40000', name, id } : { mode: '100644', name, id: `${id}`.padStart(40, '0') },
      ),
    ),
  );
const store = (directory: Directory): string =>
  treeOf(Object.entries(directory).map(([name, one]) => [name, typeof one === 'number' ? one : store(one)]));
const wide = (count: number, id: (index: number) => string | number) =>
  treeOf(Array.from({ length: count }, (_, index) => [`n${index}`, id(index)]));
const policyOf = (path: string, document) => ({ path: path as RepoPath, version: 1, document });

async function listed(before: string, after: string) {
  const paths = [];
  for await (const { path } of changedFiles(objects, before, after)) paths.push(path);
  return paths;
}

const directories = (depth: number): fc.Arbitrary<Directory> =>
  fc.dictionary(
    fc.constantFrom('a', 'b', 'a.b'),
    depth === 0 ? fc.nat(1) : fc.oneof(fc.nat(1), directories(depth - 1), directories(depth - 1)),
  );

test('a tally of trees says what matching every changed path would', async () => {
  const glob = fc.constantFrom('a', 'a/*', '**/b', '*/a/**', '**/a/**/b', '**/*.b', '{a/b,b}', '**');
  const globs = fc.array(glob, { maxLength: 2 });
  const document = fc.record({
    deniedPaths: globs,
    protectedPaths: fc.array(fc.record({ glob }), { maxLength: 3 }),
    agentAutonomy: fc.record({ paths: globs }),
  });
  const trees = fc.array(directories(3).map(store), { minLength: 2, maxLength: 3 });
  let denials = 0;
  const property = fc.asyncProperty(
    trees,
    fc.constantFrom('/', '/a', '/a/b', '/a/a/b'),
    document,
    async ([after, ...parents], path, document) => {
      const lists = await Promise.all(parents.map((parent) => listed(parent, after)));
      const files = lists[0]
        .filter((file) => lists.every((list) => list.includes(file)))
        .map((file) => `/a${file}`)
        .filter((file) => path === '/' || `${file}/`.startsWith(`${path}/`))
        .map((file) => file.slice(path.length).replace(/^\//, ''));
      const rules = new PathRules(document);
      const wanted = files.map((file) => rules.file(file)).reduce(together, NO_FILES);

      const tally = new Tally(new Budget(objects), [policyOf(path, document)], '/a' as RepoPath);
      const found = (await tally.of(parents, after))[0]?.[1] ?? NO_FILES;

      expect([found.count, found.allAutonomous]).toEqual([wanted.count, wanted.allAutonomous]);
      expect(found.protectedBy.toSorted()).toEqual(wanted.protectedBy.toSorted());
      if (wanted.denied === undefined) return expect(found.denied).toBeUndefined();
      expect(files.filter((file) => rules.file(file).denied === file)).toContain(found.denied);
      denials++;
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 1000 });
  expect(denials).toBeGreaterThan(100);
});

test('990,000 files that share their trees are judged within the budget of the write lock', async () => {
  let tree = wide(1000, () => 1);
  for (let depth = 0; depth < 40; depth++) tree = treeOf([['d', tree]]);
  const policy = policyOf('/', { deniedPaths: Array.from({ length: 12 }, (_, index) => `**/*.k${index}`) });

  const found = await ifSmall(objects, (budget) =>
    new Tally(budget, [policy], ROOT).of(
      [EMPTY_TREE],
      wide(990, () => tree),
    ),
  );

  expect(found).toEqual([[policy, { count: 990_000, protectedBy: [], allAutonomous: false }]]);
});

test('two sides that each change 1,000 directories are left to git, and one that changes a file is not', async () => {
  const side = (files: Directory, changed = 1000) => wide(1000, (own) => store({ own, ...(own < changed && files) }));
  const [base, theirs] = [side({}), side({ theirs: 1 })];

  expect(await mergeTrees(objects, { base, ours: side({ ours: 1 }), theirs })).toBeUndefined();
  expect(await changesClash(objects, [base, side({ ours: 1 })], [base, theirs])).toBe(true);
  const merged = await mergeTrees(objects, { base, ours: side({ ours: 1 }, 1), theirs });
  expect(await listed(theirs, merged)).toEqual(['/n0/ours']);
});

test('listing changed files lets the event loop turn, and skips shared trees that hold none', async () => {
  let hollow = treeOf([['empty', EMPTY_TREE]]);
  for (let depth = 0; depth < 12; depth++) hollow = wide(10, () => hollow);
  const full = wide(1000, () => 1);
  const tree = wide(50, (index) => (index === 0 ? hollow : full));
  let turned = false;
  setImmediate(() => (turned = true));

  expect(await listed(EMPTY_TREE, tree)).toHaveLength(49_000);
  expect(turned).toBe(true);
});
