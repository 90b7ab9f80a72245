import fc from 'fast-check';
import { mergeTrees } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import { Clone, useServer } from '../support';
import { TEN_LINES } from './support';

const server = useServer({ tokens: { other: {} } });

type Snapshot = Record<string, { mode: string; text: string }>;

const START: Snapshot = Object.fromEntries(
  ['a', 'b', 'c/a', 'c/b', 'd/a', 'e/a/a', 'e/b'].map((path) => [
    path,
    { mode: '100644', text: TEN_LINES.replaceAll('line', `line of ${path}`) },
  ]),
);

// So few names that the two sides often meet, and that a file often stands where the other side has a directory.
const path = fc.array(fc.constantFrom(...'abcde'), { minLength: 1, maxLength: 2 }).map((names) => names.join('/'));
const edit = fc.record({
  kind: fc.constantFrom('line', 'line', 'line', 'add', 'delete', 'move', 'moveDirectory', 'chmod', 'link'),
  pick: fc.nat(20),
  line: fc.nat(9),
  word: fc.constantFrom('one', 'two'),
  to: path,
});
const change = fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => edits.reduce(apply, START));
const pairs = (numRuns: number) => fc.sample(fc.tuple(change, change), { seed: 2024, numRuns });

const within = (directory: string, name: string) => `${name}/`.startsWith(`${directory}/`);

function apply(before: Snapshot, { kind, pick, line, word, to }): Snapshot {
  const files = { ...before };
  const names = Object.keys(files);
  const name = names[pick % names.length];
  const file = files[name];
  const put = (at: string, entry) => {
    for (const other of Object.keys(files)) if (within(at, other) || within(other, at)) delete files[other];
    files[at] = entry;
  };
  const moved = { move: [name], moveDirectory: names.filter((one) => within(name[0], one)) }[kind] ?? [];
  for (const one of moved) delete files[one];
  for (const one of moved) put(kind === 'move' ? to : to + one.slice(1), before[one]);
  if (kind === 'delete' && names.length > 1) delete files[name];
  if (kind === 'add') put(to, { mode: '100644', text: `${word} at ${to}\n` });
  if (kind === 'link') put(to, { mode: '120000', text: word });
  if (file.mode === '120000') return files;
  if (kind === 'chmod') put(name, { ...file, mode: '100755' });
  if (kind === 'line') put(name, { ...file, text: file.text.split('\n').toSpliced(line, 1, word).join('\n') });
  return files;
}

/** Makes `baseN`, with `oursN` and `theirsN` on it, for each pair. Then asks git to merge each. */
async function mergedByGit(repo: Clone, cases: [Snapshot, Snapshot][]) {
  const data = (text: string) => `data ${text.length}\n${text}\n`;
  const commit = (ref: string, files: Snapshot, parent?: string) => [
    `commit refs/heads/${ref}\ncommitter Test Author <author@example.com> 1700000000 +0000\n${data(ref)}`,
    parent ? `from refs/heads/${parent}\ndeleteall\n` : '',
    ...Object.entries(files).map(([name, { mode, text }]) => `M ${mode} inline ${name}\n${data(text)}`),
  ];
  const input = cases.flatMap(([ours, theirs], n) => [
    ...commit(`base${n}`, START),
    ...commit(`ours${n}`, ours, `base${n}`),
    ...commit(`theirs${n}`, theirs, `base${n}`),
  ]);
  expect(await repo.run(['fast-import', '--quiet'], { input: input.join('') })).toMatchObject({ ok: true });
  const { stdout } = await repo.run(['merge-tree', '--stdin', '--name-only', '--no-messages'], {
    input: cases.map((_, n) => `ours${n} theirs${n}\n`).join(''),
  });
  return stdout.split('\0\0', cases.length).map((answer) => {
    const [isClean, tree, ...paths] = answer.split('\0');
    // Git gives a file that it has to move aside a name that neither side has.
    return isClean === '1' ? { tree } : { conflicts: [...new Set(paths.map((one) => one.replace(/~.*/, '')))].sort() };
  });
}

async function treesOf(repo: Clone) {
  const listed = await repo.lines('cat-file', '--batch-all-objects', '--batch-check=%(objecttype) %(objectname)');
  const ids = listed.filter((line) => line.startsWith('tree')).map((line) => line.slice(5));
  let { bytes } = await repo.run(['cat-file', '--batch=%(objectsize)'], { input: ids.join('\n') });
  const trees = new Map();
  for (const id of ids) {
    const start = bytes.indexOf('\n') + 1;
    const end = start + Number(bytes.toString('latin1', 0, start));
    trees.set(id, { type: 'tree', body: bytes.subarray(start, end) });
    bytes = bytes.subarray(end + 1);
  }
  return { read: async (id: string) => trees.get(id) };
}

test('wherever a round merges two changes by itself, git merges them too, to the same tree', async () => {
  const repo = await Clone.init();
  const expected = await mergedByGit(repo, pairs(1000));
  const trees = await treesOf(repo);
  const lines = await repo.lines('for-each-ref', '--format=%(refname:short) %(tree)');
  const treeOf = Object.fromEntries(lines.map((line) => line.split(' ')));

  let merged = 0;
  for (const [n, byGit] of expected.entries()) {
    const sides = { base: treeOf[`base${n}`], ours: treeOf[`ours${n}`], theirs: treeOf[`theirs${n}`] };
    const tree = await mergeTrees(new Drafts(trees), sides);
    if (tree) expect({ n, tree }).toEqual({ n, ...byGit });
    if (tree) merged++;
  }
  expect(merged).toBeGreaterThan(200);
});

test('random pairs of changes land as the tree that git merges them to, or conflict in the same paths', async () => {
  const repo = await Clone.init();
  const expected = await mergedByGit(repo, pairs(40));

  const found = [];
  for (const n of expected.keys()) {
    const push = (refspec: string) => repo.tryGit('push', server.gitUrl(`/random/${n}`), refspec);
    for (const side of ['base', 'ours']) expect(await push(`${side}${n}:refs/heads/main`)).toMatchObject({ ok: true });
    const { ok, stderr } = await push(`theirs${n}:refs/for/main`);
    const id = /remote: proposal (\d+)/.exec(stderr)[1];
    const { body } = await server.api('GET', ok ? `/tree?path=/random/${n}` : `/proposals/${id}/preview`);
    found.push(ok ? { tree: body.id } : { conflicts: body.conflicts.sort() });
  }

  expect(found).toEqual(expected);
  expect(expected.filter(({ tree }) => tree).length).toBeGreaterThan(10);
  expect(expected.filter(({ conflicts }) => conflicts).length).toBeGreaterThan(10);
}, 300_000);
