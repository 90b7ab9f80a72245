import { Clone, useServer } from '../support';
import { manyCommits } from './support';
import { Pack, rawPush } from './wire';

const server = useServer({ tokens: { pusher: {} }, settings: { limits: { pushCommits: 5 } } });
const IMPORT = 'refs/import/main';
const bringIn = (source: Clone) => source.tryPush(`HEAD:${IMPORT}`);

async function sourceFor(path: string) {
  const source = await Clone.init(server.gitUrl(path));
  await source.commit({ 'lib/a': path, readme: 'one' }, 'Start');
  return source;
}

test('at /, it joins the first commit, and catches up without breaking clones', async () => {
  const first = await server.tip('/');
  const source = await sourceFor('/');
  await source.push(`HEAD:${IMPORT}`);
  const [root, lib] = [await server.clone('/'), await server.clone('/lib')];
  expect(await root.git('show', '-s', '--format=%P')).toBe(`${await source.head()} ${first}`);

  await source.commit({ 'lib/a': 'two' });
  await source.push(`HEAD:${IMPORT}`);
  for (const clone of [root, lib]) await clone.git('pull', '--ff-only');
  expect(await root.head('HEAD^1')).toBe(await source.head());
  expect(await lib.git('show', 'HEAD:a')).toBe('two');
});

test('at a new directory, long history with merges keeps its ids, and the root gets one commit', async () => {
  const source = await sourceFor('/vendor/tool');
  await manyCommits(source, 120);
  expect((await source.tryPush()).stderr).toMatch(/TOO_MANY_COMMITS[^]*trunkline import \. --at \/vendor\/tool/);
  await source.git('switch', '--create', 'side', 'HEAD~2');
  await source.commit({ 'lib/b': 'b' }, 'On the side');
  await source.git('switch', 'main');
  await source.git('merge', '-m', 'Merge the side', 'side');
  expect((await source.tryPush()).stderr).toMatch(/MERGE_COMMIT[^]*trunkline import/);

  const before = await server.tip('/');
  expect(await server.cli(['import', source.dir, '--at', 'vendor/tool/'])).toMatchObject({ code: 0 });
  expect(await server.tip('/vendor/tool')).toBe(await source.head());
  expect(await (await server.clone('/')).git('show', '-s', '--format=%P %s')).toMatch(
    new RegExp(`^${before} \\w+ Import history at /vendor/tool$`),
  );
  const lib = await server.clone('/vendor/tool/lib');
  expect(await lib.lines('log', '--format=%s')).toEqual(['Merge the side', 'Start']);
});

test('it catches up only while the source moves forward, and merges what else has changed the directory only if asked', async () => {
  const source = await sourceFor('/follow');
  await bringIn(source);
  const second = await source.commit({ readme: 'two' });
  const { operationId } = await bringIn(source);
  expect(await bringIn(source)).toMatchObject({ ok: true, operationId });
  expect(await server.tip('/follow')).toBe(second);

  await source.git('commit', '--amend', '-m', 'Rewritten');
  expect((await bringIn(source)).refusal).toBe('IMPORT_TARGET_NOT_EMPTY');

  await source.git('reset', '--hard', second);
  await source.commit({ readme: 'three' });
  await server.seed('/follow', { local: 'work' });
  expect(await bringIn(source)).toMatchObject({
    refusal: 'IMPORT_TARGET_NOT_EMPTY',
    stderr: expect.stringContaining('git push -o merge'),
  });
  expect((await source.push(`HEAD:${IMPORT}`, '--push-option=merge')).stderr).toContain('proposes a merge');
  expect(await server.files('/follow')).toEqual(['lib/a', 'local', 'readme']);
});

test('over a tombstone, it keeps the old tip as a second parent (I1)', async () => {
  const old = await server.seed('/reborn/lib', { old: 'x' });
  const last = await old.head();
  await (await server.clone('/reborn')).commitAndPush({ lib: null });
  const source = await sourceFor('/reborn/lib');
  await source.push(`HEAD:${IMPORT}`);
  await old.git('pull', '--ff-only');
  expect(await old.git('show', '-s', '--format=%P')).toBe(`${await source.head()} ${last}`);
});

test.each([
  ['from above', '/again/above', '/again', { above: null }],
  ['from within', '/again/within', '/again/within', { lib: null, readme: null }],
])('the same import lands again once its files were removed %s', async (_, path, remover, removal) => {
  const source = await sourceFor(path);
  await bringIn(source);
  await server.seed(remover, removal);
  await source.push(`HEAD:${IMPORT}`);
  expect(await server.files(path)).toEqual(['lib/a', 'readme']);
});

test('it needs the admin role, and a whole history', async () => {
  const source = await sourceFor('/guarded');
  await source.git('remote', 'set-url', 'origin', server.gitUrl('/guarded', 'pusher'));
  expect((await bringIn(source)).refusal).toBe('ROLE_REQUIRED');
  const pack = new Pack();
  const to = pack.commit(pack.oneFile('x'), ['ab'.repeat(20)]);
  expect((await rawPush(server, '/guarded', { to, ref: IMPORT, pack })).refusal).toBe('BAD_PACK');
  expect((await rawPush(server, '/guarded', { to, ref: IMPORT })).refusal).toBe('MISSING_OBJECTS');
});

describe.each([
  ['unpacked', () => new Pack()],
  ['kept whole', () => new Pack().pad()],
])('in a pack that is %s', (label, newPack) => {
  const place = `/old/${label.replace(' ', '-')}`;

  test.each([
    ['a zone of six digits', 'A <a@example.com> 1312735823 +051800'],
    ['no space before the email', 'A<a@example.com> 1312735823 +0000'],
    ['no name', '<a@example.com> 1312735823 +0000'],
    ['no email', 'A 1312735823 +0000'],
    ['a padded date', 'A <a@example.com> 01312735823 +0000'],
  ])('%s is imported, though no push may have it, and what the server builds on it is sound', async (name, author) => {
    const pack = newPack();
    const path = `${place}/${name.replaceAll(' ', '-')}`;
    const to = pack.commit(pack.tree(['40000', 'lib', pack.oneFile(path)]), [], { author });
    expect((await rawPush(server, path, { to, pack })).refusal).toBe('BAD_PACK');
    expect((await rawPush(server, path, { to, pack, ref: IMPORT })).ok).toBe(true);
    expect(await server.tip(path)).toBe(to);
    for (const view of ['/', `${path}/lib`]) await server.clone(view, 'admin', '-c', 'transfer.fsckObjects=true');
  });

  test('a tree that holds .git is never imported', async () => {
    const pack = newPack();
    const to = pack.commit(pack.tree(['40000', '.git', pack.oneFile('x', 'config')]));
    expect((await rawPush(server, `${place}/unsafe`, { to, pack, ref: IMPORT })).refusal).toBe('BAD_PACK');
  });
});

test('old file modes are kept, and work goes on above and below them', async () => {
  const pack = new Pack();
  const tree = pack.tree(['100664', 'a', pack.add('blob', 'a')], ['040000', 'lib', pack.oneFile('x')]);
  expect((await rawPush(server, '/modes', { to: pack.commit(tree), pack, ref: IMPORT })).ok).toBe(true);
  await server.seed('/modes/lib', { below: 'x' });
  await server.seed('/modes', { above: 'x' });
  expect(await server.files('/modes')).toEqual(['a', 'above', 'lib/below', 'lib/file']);
});
