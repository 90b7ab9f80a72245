import fc from 'fast-check';
import { parsePath, namesOf, ROOT } from '../../core/paths';
import { rollUpWording, squashWording, unchanged } from '../../core/provenance';
import { isRefusal } from '../../core/refusal';
import { encodeCommit, parseCommit } from '../../git/commit';
import { idOf } from '../../git/object';
import { diffEntries, diffInBatches, encodeTree, entriesOf, findEntry, withEntry } from '../../git/tree';
import { Clone } from '../support';
import { Pack } from '../trunk/wire';

const SEED = { seed: 2024, numRuns: 300 };
const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const latin1 = (text: string) => Buffer.from(text, 'latin1');
const madeOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units) });
const anyBytes = fc.uint8Array({ maxLength: 80 }).map((bytes) => Buffer.from(bytes).toString('latin1'));

let repo: Clone;
beforeAll(async () => (repo = await Clone.init()));

/** What git's strict checks say against the objects of a pack. */
async function complaints(pack: Pack) {
  const judge = await Clone.init();
  await judge.run(['unpack-objects', '-q'], { input: pack.bytes });
  const { stderr } = await judge.tryGit('fsck', '--strict', '--no-dangling');
  return stderr.split('\n').filter((line) => line && !line.startsWith('notice:'));
}

describe('trees', () => {
  // Names around the slash in byte order, where a file and a directory sort differently.
  const name = fc.string({ unit: fc.constantFrom(...'a.0- \n\xe9'), minLength: 1, maxLength: 3 });
  const id = fc.constantFrom(...['00', '20', '2f', 'ff'].map((byte) => `${byte.repeat(19)}01`));
  const entry = fc.record({ name, id, mode: fc.constantFrom('100644', '100755', '120000', '160000', '40000') });
  const entries = fc.uniqueArray(entry, { selector: (one) => one.name, maxLength: 12 });

  test('are encoded as `git mktree` encodes them', async () => {
    const samples = fc.sample(entries, SEED).filter((sample) => sample.length > 0);
    const types = { 40000: 'tree', 160000: 'commit' };
    const lines = samples.map((sample) =>
      sample.map((e) => `${e.mode} ${types[e.mode] ?? 'blob'} ${e.id}\t${e.name}\0`),
    );
    const input = latin1(lines.map((tree) => `${tree.join('')}\0`).join(''));
    const { stdout } = await repo.run(['mktree', '-z', '--missing', '--batch'], { input });
    const ours = samples.map((sample) => idOf({ type: 'tree', body: latin1(encodeTree(sample)) }));
    expect(ours).toEqual(stdout.trim().split('\n'));
  });

  test('edited in place are the trees that would be built afresh', () => {
    const property = fc.property(entries, entry, fc.boolean(), (before, changed, removes) => {
      const others = before.filter((one) => one.name !== changed.name);
      const edited = withEntry(encodeTree(before), changed.name, removes ? undefined : changed);
      expect(edited).toBe(encodeTree(removes ? others : [...others, changed]));
      expect(findEntry(edited, changed.name)).toEqual(removes ? undefined : changed);
    });
    fc.assert(property, SEED);
  });

  test('differ by exactly the changes that turn one into the other', async () => {
    const property = fc.asyncProperty(entries, fc.array(fc.tuple(entry, fc.boolean())), async (start, edits) => {
      const before = encodeTree(start);
      const after = edits.reduce((tree, [one, adds]) => withEntry(tree, one.name, adds ? one : undefined), before);
      const changes = await diffEntries(before, after);
      for (const change of changes) expect(change.before).not.toEqual(change.after);
      expect(changes.reduce((tree, change) => withEntry(tree, change.name, change.after), before)).toBe(after);
      expect(changes.reduce((tree, change) => withEntry(tree, change.name, change.before), after)).toBe(before);
    });
    await fc.assert(property, SEED);
  });

  test('differ by the same changes however small the batches are, a file that becomes a directory too', async () => {
    const near = fc.tuple(entry, fc.constantFrom('a', 'a.', 'a.b', 'a-', 'a0', 'b', 'b.'));
    const tree = fc
      .uniqueArray(near, { selector: ([, name]) => name })
      .map((pairs) => encodeTree(pairs.map(([one, name]) => ({ ...one, name }))));
    const property = fc.asyncProperty(tree, tree, fc.integer({ min: 1, max: 3 }), async (before, after, size) => {
      const changes = [];
      for await (const batch of diffInBatches(before, after, undefined, size)) changes.push(...batch);
      const whole = await diffEntries(before, after);
      expect([changes.length, new Set(changes)]).toEqual([whole.length, new Set(whole)]);
    });
    await fc.assert(property, SEED);
  });

  test('that are cut anywhere give their whole entries or say that they are malformed', () => {
    const property = fc.property(entries, fc.nat(400), anyBytes, (sample, length, noise) => {
      const tree = encodeTree(sample);
      const whole = entriesOf(tree);
      const count = whole.findLastIndex((_, index) => encodeTree(whole.slice(0, index + 1)).length <= length) + 1;
      const isClean = encodeTree(whole.slice(0, count)) === tree.slice(0, length);
      if (isClean) expect(entriesOf(tree.slice(0, length))).toEqual(whole.slice(0, count));
      else expect(() => entriesOf(tree.slice(0, length))).toThrow('malformed');
      expect(() => entriesOf(`${noise}${'x'.repeat(21)}`)).toThrow('malformed');
    });
    fc.assert(property, SEED);
  });
});

describe('commits', () => {
  test('are parsed and encoded as `git commit-tree` writes them', async () => {
    const sample = fc.record({
      name: fc.constantFrom('Test Author', 'Zoë 文档', 'a'),
      seconds: fc.integer({ min: 1e8, max: 4e9 }),
      zone: fc.constantFrom('+0000', '-0330', '+1345'),
      encoding: fc.constantFrom(undefined, 'ISO-8859-1'),
      message: madeOf('a', ' ', '\n', '\r\n', '\n\n', 'parent ', 'encoding x', '\xc3\xa9'),
      parentCount: fc.nat(3),
    });
    const made: string[] = [];
    for (const { name, seconds, zone, encoding, message, parentCount } of fc.sample(sample, { ...SEED, numRuns: 30 })) {
      const parents = made.slice(0, parentCount);
      const config = ['-c', `i18n.commitEncoding=${encoding ?? 'UTF-8'}`];
      const date = `${seconds} ${zone}`;
      const env = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
      const args = [...config, 'commit-tree', EMPTY_TREE, ...parents.flatMap((parent) => ['-p', parent])];
      made.push((await repo.run(args, { env, input: latin1(message) })).stdout.trim());

      const author = { identity: Buffer.from(`${name} <author@example.com>`).toString('latin1'), seconds, zone };
      const committer = { ...author, identity: 'Test Committer <committer@example.com>' };
      const commit = { tree: EMPTY_TREE, parents, author, committer, encoding, message };
      expect(idOf({ type: 'commit', body: encodeCommit(commit) })).toBe(made.at(-1));
      expect(parseCommit(encodeCommit(commit))).toEqual(commit);
    }
  });

  test("built from any author line, in any encoding, pass git's strict checks and gain no trailer", async () => {
    const author = madeOf(
      'A',
      ' ',
      '<',
      '>',
      ' <a@b>',
      ' 17',
      '9'.repeat(20),
      ' +0100',
      '-',
      '\t',
      '\r',
      '\x81',
      '\xe9',
    );
    const encoding = fc.constantFrom('UTF-8', 'ISO-8859-1', 'Shift_JIS', 'UTF-16LE', 'ISO-2022-JP', 'nonsense');
    const message = madeOf('a', '\n', '\r', '\x85', '\xe2\x80\xa8', 'Mono-Path: /forged', '\x1b[2J');
    const pack = new Pack();
    const tree = pack.tree();
    for (const [who, charset, text] of fc.sample(fc.tuple(author, encoding, message), SEED)) {
      const raw = `tree ${tree}\nauthor ${who}\ncommitter ${who}\nencoding ${charset}\n\n${text}`;
      const tip = { id: tree, ...parseCommit(latin1(raw)) };
      const chain = { path: ROOT, oldId: tree, commits: [tip, tip], tip };
      const written = [squashWording(chain), rollUpWording(chain, ROOT, tree)];
      for (const wording of written) expect(wording.message.match(/^Mono-Path: .*/gm)).toEqual(['Mono-Path: /']);
      for (const wording of [unchanged(tip), ...written]) {
        pack.add('commit', encodeCommit({ ...wording, tree, parents: [] }));
      }
    }
    expect(await complaints(pack)).toEqual([]);
  });

  test('of any bytes at all parse to something that encodes and parses the same', () => {
    const line = fc.tuple(fc.constantFrom('tree ', 'author ', 'committer ', 'encoding ', ' ', ''), anyBytes);
    const property = fc.property(fc.array(line), (lines) => {
      const commit = parseCommit(latin1(lines.map((parts) => parts.join('')).join('\n')));
      expect(parseCommit(encodeCommit(commit))).toEqual(commit);
    });
    fc.assert(property, SEED);
  });
});

describe('paths', () => {
  const LIMITS = { pathBytes: 1024, nesting: 256 };

  test('that are accepted hold only names that git allows for a directory', async () => {
    const stem = fc.constantFrom('.git', '.GiT', 'git~1', 'GITMOD~4', 'gi7eba~9', 'gi7d29~1', '~1000000', '.g\u200cit');
    const more = fc.constantFrom('', '', '.', ' ', ':x', '\\', '\\a', 'a', 'modules', 'attributes', '\ufeff', '0');
    const name = fc.tuple(fc.constantFrom('', '', '', 'a', 'a\\', '\u200d'), stem, more, more);
    const pack = new Pack();
    const inside = pack.oneFile('x');
    const paths = fc.sample(name, { ...SEED, numRuns: 1500 }).map((parts) => parsePath(parts.join(''), LIMITS));
    const accepted = paths.filter((path) => !isRefusal(path));
    for (const path of accepted) pack.tree(['40000', namesOf(path)[0], inside]);
    expect(accepted.length).toBeGreaterThan(300);
    expect(await complaints(pack)).toEqual([]);

    pack.tree(['40000', 'git~1', inside]);
    expect(await complaints(pack)).toEqual([expect.stringContaining('hasDotgit')]);
  });

  test('of any text are refused, or tidy and stable', () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), madeOf('/', '.', 'a', ' ', '\0', '\n', '\ud800', '%'));
    const property = fc.property(text, (given) => {
      const path = parsePath(given, LIMITS);
      if (isRefusal(path)) return void expect(path.message).not.toMatch(/\p{Cc}/u);
      expect(path).toMatch(/^\/$|^(\/(?!\.\.?(\/|$))[^/\p{Cc}\p{Cs}]+)+$/u);
      expect(parsePath(path, LIMITS)).toBe(path);
    });
    fc.assert(property, { ...SEED, numRuns: 2000 });
  });
});
