import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { amend, commitAndPropose, propose } from '../proposals/support';
import { Clone, useServer } from '../support';

const server = useServer();
const problems = async () => (await server.api('POST', '/verify')).body.problems;
const fileOf = (id) => join(server.dataDir, 'store.git/objects', id.slice(0, 2), id.slice(2));
let app, first, second;

beforeAll(async () => {
  app = await server.seed('/app', { 'web/a': 'first' });
  first = await app.head();
  await server.tip('/app/web');
  second = await app.commitAndPush({ 'web/a': 'second' });
  await server.seed('/third-party/lib', { a: 'mounted' });
});

async function problemsWith(file: string, change: (bytes: Buffer) => Buffer | undefined) {
  const original = readFileSync(file);
  const changed = change(Buffer.from(original));
  rmSync(file);
  if (changed) writeFileSync(file, changed);
  const found = await problems();
  writeFileSync(file, original);
  return found;
}

test('it is clean while pushes land, directories go and return, and old history is imported', async () => {
  const source = await Clone.init();
  const tree = await source.head(`${await source.commit({ old: 'old' })}^{tree}`);
  const input = `tree ${tree}\nauthor Nobody 1 +0000\ncommitter Nobody 1 +0000\n\nNo e-mail address\n`;
  const quirky = (await source.run(['hash-object', '-w', '-t', 'commit', '--literally', '--stdin'], { input })).stdout;
  await source.git('push', server.gitUrl('/old'), `${quirky.trim()}:refs/import/main`);

  let pushing = true;
  const work = async (path) => {
    const clone = await server.seed(path, { keep: '0', 'sub/a': '0' });
    for (const files of [{ 'sub/a': '1' }, { sub: null }, { 'sub/a': '2' }, { 'sub/a': '3' }]) {
      await server.tip(`${path}/sub`);
      await clone.commitAndPush(files);
    }
  };
  const pushes = Promise.all(['/busy/a', '/busy/b'].map(work)).finally(() => (pushing = false));
  while (pushing) expect(await problems()).toEqual([]);
  await pushes;
  expect(await server.cli(['verify'])).toMatchObject({ code: 0, stdout: expect.stringContaining('No problems') });
});

describe.each(['HEAD~:web/a', 'HEAD~:web', 'HEAD~', 'HEAD'])('it names the object at %s', (revision) => {
  test.each([
    ['is missing', 'OBJECT_MISSING', () => undefined],
    ['is empty', 'OBJECT_DAMAGED', () => Buffer.alloc(0)],
    ['is cut short', 'OBJECT_DAMAGED', (bytes) => bytes.subarray(0, -6)],
    ['holds something else', 'OBJECT_DAMAGED', () => deflateSync('blob 5\0other')],
  ])('if it %s', async (_, code, change) => {
    const object = await app.head(revision);
    expect(await problemsWith(fileOf(object), change)).toMatchObject([{ code, object }]);
  });
});

test('it names a damaged object inside a pack', async () => {
  const files = Object.fromEntries(Array.from({ length: 120 }, (_, index) => [`f${index}`, `file ${index}`]));
  const clone = await server.seed('/packed', files);
  const packs = join(server.dataDir, 'store.git/objects/pack');
  const pack = join(
    packs,
    readdirSync(packs).find((name) => name.endsWith('.pack')),
  );
  const object = await clone.head('HEAD:f7');
  const index = await clone.run(['show-index'], { input: readFileSync(pack.replace(/pack$/, 'idx')) });
  const offset = Number(new RegExp(`(\\d+) ${object}`).exec(index.stdout)[1]);

  const found = await problemsWith(pack, (bytes) => bytes.fill(0, offset + 4, offset + 8));
  expect(found.filter((problem) => problem.object)).toMatchObject([{ code: 'OBJECT_DAMAGED', object }]);
});

test('it finds a ref that names nothing, a wrong peeled id, and a mount that left the root', async () => {
  const [lost, mount] = ['1'.repeat(40), "path = '/third-party/lib'"];
  await server.sql("INSERT INTO refs VALUES ('/app', 'refs/tags/v1', $1)", [lost]);
  expect(await problems()).toMatchObject([{ code: 'OBJECT_MISSING', object: lost }]);
  expect(await server.cli(['verify'])).toMatchObject({ code: 1, stdout: expect.stringContaining(lost) });
  await server.sql("UPDATE refs SET id = $1, peeled = $2 WHERE path = '/app'", [first, second]);
  expect(await problems()).toMatchObject([{ code: 'ROW_WRONG', path: '/app' }]);
  await server.sql("DELETE FROM refs WHERE path = '/app'");

  const tip = await server.tip('/third-party/lib');
  await server.sql(`UPDATE refs SET id = $1 WHERE ${mount}`, [first]);
  expect(await problems()).toMatchObject([{ code: 'VIEW_STALE', path: '/third-party/lib' }]);
  await server.sql(`UPDATE refs SET id = $1 WHERE ${mount}`, [tip]);
});

test('it finds an earlier revision that is missing, and a proposal that is not at its last', async () => {
  const clone = await server.seed('/revised', { a: 'a' });
  const { id, head: object } = await commitAndPropose(clone, { a: 'first draft' }, 'draft');
  await amend(clone, { a: 'second draft' });
  await propose(clone, 'draft');
  expect(await problemsWith(fileOf(object), () => undefined)).toMatchObject([{ code: 'OBJECT_MISSING', object }]);

  await server.sql('DELETE FROM proposal_revisions WHERE proposal_id = $1 AND number = 2', [id]);
  expect(await problems()).toMatchObject([{ code: 'ROW_WRONG', path: '/revised' }]);
  await server.api('POST', `/proposals/${id}/close`);
});

test('it finds a gap in a reflog, and a tip that does not descend from the last', async () => {
  const log = (from, to) =>
    server.sql("INSERT INTO reflog (path, old_commit, new_commit, reason) VALUES ('/app', $1, $2, 'forged')", [
      from,
      to,
    ]);
  await log(first, second);
  expect(await problems()).toMatchObject([{ code: 'REFLOG_BROKEN', path: '/app' }]);
  await server.sql("DELETE FROM reflog WHERE reason = 'forged'");
  await log(second, first);
  await log(first, second);
  expect(await problems()).toMatchObject([{ code: 'HISTORY_REWRITTEN', path: '/app' }]);
  await server.sql("DELETE FROM reflog WHERE reason = 'forged'");
});

test('it finds a stale view, and is clean once that is repaired', async () => {
  await server.sql("UPDATE views SET commit = $1, tree = $2 WHERE path = '/app'", [
    first,
    await app.head('HEAD~^{tree}'),
  ]);
  expect(await problems()).toMatchObject([{ code: 'VIEW_STALE', path: '/app' }, { code: 'REFLOG_BROKEN' }]);
  await app.commit({ more: 'more' });
  expect(await app.tryPush()).toMatchObject({ refusal: 'STALE_VIEW' });
  await server.tip('/app');
  expect(await problems()).toEqual([]);
});
