import { contentOf, TRACK, useGitLfs } from '../lfs/support';
import { amend, commitAndPropose, commitByApi, propose, read } from '../proposals/support';
import { Clone, noise, run, useServer } from '../support';
import { get, Pack, pkt, post } from '../trunk/wire';
import { ABSENT, batch, bearer, lfsCall, lfsObject, rawFetch, rawPushAs, upload } from './support';

useGitLfs();
const server = useServer({
  tokens: { guest: { paths: ['/open'], readPaths: ['/open', '/libs'] }, visitor: { readPaths: ['/open'] } },
  settings: { auth: { anonymousRead: ['/libs'] } },
});
const SECRET = 'the combination is 1234\n';
const vaulted = lfsObject('a large hidden file');
const hidden = { commit: '', tree: '', blob: '', root: '' };

beforeAll(async () => {
  await upload(server, 'admin', '/vault', vaulted);
  const vault = await server.seed('/vault', { safe: SECRET, 'large.bin': vaulted.pointer });
  const open = await server.seed('/open', { 'app/old.txt': 'first\n' });
  await open.commitAndPush({ 'app/old.txt': 'second\n' });
  await open.commitAndPush({ 'app/new.txt': 'third\n' });
  await server.seed('/libs', { log: 'log' });
  const [commit, tree, blob] = await vault.lines('rev-parse', 'HEAD', 'HEAD^{tree}', 'HEAD:safe');
  Object.assign(hidden, { commit, tree, blob, root: await server.tip('/') });
});

/** The answer must not depend on whether the id names anything. */
async function expectAsAbsent(id: string, ask: (id: string) => Promise<{ status: number; body: string }>) {
  const answers = [];
  for (const one of [id, ABSENT]) {
    const { status, body } = await ask(one);
    // A pack comes in pieces of any length, so only its header is compared, which counts its objects.
    answers.push({ status, body: body.replaceAll(one, 'ID').replace(/[0-9a-f]{4}.(PACK.{8}).*/s, '$1') });
  }
  expect(answers[0]).toEqual(answers[1]);
  return answers[0];
}

describe.each([0, 2])('in protocol %i', (version) => {
  const clone = (path: string, ...flags: string[]) =>
    server.clone(path, 'guest', '--config', `protocol.version=${version}`, ...flags);
  const fetch = (request) => rawFetch(server, 'guest', '/open', version, request);

  test('a limited token clones whole, shallow and partial, and pushes and pulls', async () => {
    const [whole, shallow, partial] = [
      await clone('/open/app'),
      await clone('/open/app', '--depth=1'),
      await clone('/open/app', '--filter=tree:0'),
    ];
    const first = (await whole.lines('rev-list', 'HEAD')).at(-1);
    expect(await partial.git('show', `${first}:old.txt`)).toBe('first');

    await shallow.commitAndPush({ [`v${version}`]: 'from a shallow clone' });
    await shallow.git('fetch', '--deepen=1');
    await shallow.git('fetch', '--unshallow');
    for (let index = 0; index < 20; index++) await whole.git('commit', '--allow-empty', '--message', `Local ${index}`);
    await whole.git('pull', '--rebase');
    await partial.git('pull');
    await partial.git('mv', `v${version}`, `moved${version}`);
    await partial.commitAndPush({ 'old.txt': version ? 'second\n' : 'first\n' });

    expect(await shallow.git('rev-list', '--max-parents=0', 'HEAD')).toBe(first);
    expect(await whole.git('show', `HEAD:v${version}`)).toBe('from a shallow clone');
    expect(await read(server, `/open/app/moved${version}`)).toBe('from a shallow clone');
  });

  test('a directory outside answers the same whether or not it exists', async () => {
    const headers = { ...bearer(server, 'guest'), 'Git-Protocol': `version=${version}` };
    for (const path of ['/vault', '/nowhere', '/opener', '/']) {
      const answers = [
        await get(server, `${path}.git/info/refs?service=git-upload-pack`, headers),
        await get(server, `${path}.git/info/refs?service=git-receive-pack`, headers),
        await rawFetch(server, 'guest', path, version, { wants: [hidden.commit] }),
        await rawPushAs(server, 'guest', path, { to: hidden.commit }),
      ];
      for (const answer of answers) expect(answer).toMatchObject({ status: 403, refusal: 'OUT_OF_SCOPE' });
    }
  });

  test.each(Object.keys(hidden))('wanting a hidden %s is like wanting what does not exist', async (kind) => {
    const tip = await server.tip('/open');
    const alone = await expectAsAbsent(hidden[kind], (id) => fetch({ wants: [id] }));
    const beside = await expectAsAbsent(hidden[kind], (id) => fetch({ wants: [tip, id] }));

    for (const { body } of [alone, beside]) expect(body).toContain('FETCH_REFUSED');
    expect((await rawFetch(server, 'admin', '/open', version, { wants: [hidden[kind]] })).body).toContain('PACK');
  });

  test('a claim to have a hidden commit is not acknowledged, and changes no pack', async () => {
    const wants = [await server.tip('/open')];
    const asked = (id: string) => ({ wants, haves: [id], done: false });
    expect((await rawFetch(server, 'admin', '/open', version, asked(hidden.root))).body).toContain(
      `ACK ${hidden.root}`,
    );

    expect((await expectAsAbsent(hidden.root, (id) => fetch(asked(id)))).body).toContain('NAK');
    expect((await expectAsAbsent(hidden.root, (id) => fetch({ wants, haves: [id] }))).body).toContain('PACK');
    for (const object of [hidden.root, hidden.blob]) {
      const more = (id: string) => [`shallow ${id}`, 'deepen 2147483647'];
      expect((await expectAsAbsent(object, (id) => fetch({ wants, more: more(id) }))).body).toContain('PACK');
    }
  });

  test('a filter or a line that could name a hidden object in another way is refused', async () => {
    const wants = [await server.tip('/open')];
    const ways = [
      (id: string) => `filter sparse:oid=${id}`,
      (id: string) => `filter combine:blob:none+sparse%3Aoid=${id}`,
      (id: string) => `want ${id.toUpperCase()}`,
      (id: string) => `want ${id}x`,
    ];
    for (const way of ways) {
      const { body } = await expectAsAbsent(hidden.blob, (id) => fetch({ wants, more: [way(id)] }));
      expect(body).toContain('PROTOCOL_ERROR');
    }
  });

  test("a squash's originals and a proposal's former head can be fetched, but not those from above", async () => {
    const author = await clone(`/open/squashed${version}`);
    const originals = [await author.commit({ a: `one ${version}` }), await author.commit({ a: `two ${version}` })];
    await author.push();
    await author.git('pull', '--rebase', 'origin', 'main');
    const former = await commitAndPropose(author, { b: `draft ${version}` }, 'draft');
    await amend(author, { b: 'amended' });
    await propose(author, 'draft');
    const above = await commitByApi(server, '/', { [`open/above${version}`]: '1', [`vault/above${version}`]: '2' });

    const reader = await clone(`/open/squashed${version}`, '--filter=blob:none');
    await reader.git('fetch', 'origin', originals[0], former.head);
    expect(await reader.git('show', `${originals[0]}:a`)).toBe(`one ${version}`);
    expect(await reader.git('show', `${former.head}:b`)).toBe(`draft ${version}`);
    expect((await fetch({ wants: [originals[1]] })).body).toContain('PACK');
    expect((await fetch({ wants: [above.body.head] })).refusal).toBe('FETCH_REFUSED');
  });
});

test("protocol 2's object-info, which gives any object's size, is refused", async () => {
  const ask = (id: string) =>
    post(
      server,
      '/open.git/git-upload-pack',
      `${pkt('command=object-info')}0001${pkt('size')}${pkt(`oid ${id}`)}0000`,
      {
        ...bearer(server, 'guest'),
        'Git-Protocol': 'version=2',
      },
    );
  expect((await expectAsAbsent(hidden.blob, ask)).body).toContain('PROTOCOL_ERROR');
});

test('with no token git reads the open paths, and is asked for a token elsewhere', async () => {
  expect(await (await server.clone('/libs', null)).lines('ls-files')).toEqual(['log']);
  const closed = await run('git', ['ls-remote', server.gitUrl('/open', null)]);
  expect(closed.stderr).toContain('could not read Username');
  expect((await server.api('GET', '/blob?path=/libs/log', undefined, { as: null })).body).toBe('log');
  expect((await server.api('GET', '/blob?path=/vault/safe', undefined, { as: null })).status).toBe(403);
});

describe.each(['small', 'large'])('a %s push', (size) => {
  type Way = [what: string, kind: string, build: (pack: Pack, id: string, tip: string) => string];
  const harmless = (pack: Pack, tip: string) => pack.commit(pack.oneFile('harmless'), [tip]);
  const WAYS: Way[] = [
    ['a file', 'blob', (pack, id, tip) => pack.commit(pack.tree(['100644', 'taken', id]), [tip])],
    ['a directory', 'tree', (pack, id, tip) => pack.commit(pack.tree(['40000', 'taken', id]), [tip])],
    ["a commit's tree", 'tree', (pack, id, tip) => pack.commit(id, [tip])],
    ['a parent', 'commit', (pack, id, tip) => pack.commit(pack.oneFile('merge'), [tip, id])],
    ['the tip', 'commit', (_, id) => id],
    ['a tip that is no commit', 'blob', (_, id) => id],
    [
      'a file that a later commit removes',
      'blob',
      (pack, id, tip) => harmless(pack, pack.commit(pack.tree(['100644', 'taken', id]), [tip])),
    ],
    [
      'a file of a tree that nothing names',
      'blob',
      (pack, id, tip) => pack.tree(['100644', 'taken', id]) && harmless(pack, tip),
    ],
    [
      'a file with an overlong mode',
      'blob',
      (pack, id, tip) => pack.commit(pack.tree([`1${'0'.repeat(20)}100644`, 'taken', id]), [tip]),
    ],
    [
      'what was a submodule',
      'blob',
      (pack, id, tip) =>
        pack.commit(pack.tree(['100644', 'taken', id]), [pack.commit(pack.tree(['160000', 'taken', id]), [tip])]),
    ],
    [
      "a tag's target",
      'commit',
      (pack, id, tip) => pack.add('tag', `object ${id}\ntype commit\ntag v1\n\n`) && harmless(pack, tip),
    ],
    [
      "a delta's base",
      'blob',
      (pack, id, tip) =>
        pack.commit(pack.tree(['100644', 'taken', pack.copyOf(id, SECRET.length, SECRET.trim())]), [tip]),
    ],
  ];

  test.each(WAYS)('that has a hidden object as %s is refused as if there were none', async (_, kind, build) => {
    const tip = await server.tip('/open');
    const { body } = await expectAsAbsent(hidden[kind], (id) => {
      const pack = size === 'large' ? new Pack().pad() : new Pack();
      return rawPushAs(server, 'guest', '/open', { to: build(pack, id, tip), pack, ref: 'refs/for/main' });
    });
    expect(body).toMatch(/MISSING_OBJECTS|BAD_PACK/);
    expect(body).not.toContain('operation');
  });

  test('lands a file that it sends, even one that is also stored elsewhere', async () => {
    const pack = size === 'large' ? new Pack().pad() : new Pack();
    const vault = await server.seed(`/vault/${size}`, { file: `known ${size}` });
    const to = pack.commit(pack.oneFile(`known ${size}`));
    expect(await rawPushAs(server, 'guest', `/open/${size}`, { to, pack })).toMatchObject({ ok: true });
    expect(pack.oneFile(`known ${size}`)).toBe(await vault.head('HEAD^{tree}'));
  });
});

describe('Git LFS', () => {
  const absent = lfsObject('a large absent file');
  const same = async (ask) => {
    const [one, other] = [await ask(vaulted), await ask(absent)];
    expect(JSON.stringify(one).replaceAll(vaulted.oid, absent.oid)).toBe(JSON.stringify(other));
    return one;
  };

  test("limited tokens push, lock and check out large files, a full token's and older versions too", async () => {
    const contents = [noise(5000), noise(5000), noise(5000)];
    const full = await server.clone('/open/art');
    await full.git('lfs', 'install', '--local');
    for (const content of contents.slice(0, 2)) await full.commitAndPush({ ...TRACK, 'a.bin': content });
    const guest = await server.clone('/open/art', 'guest');
    await guest.git('mv', 'a.bin', 'moved.bin');
    await guest.commitAndPush({ 'b.bin': contents[2] });
    await guest.git('lfs', 'lock', 'b.bin');

    const visitor = await server.clone('/open', 'visitor');
    expect([contentOf(visitor, 'art/moved.bin'), contentOf(visitor, 'art/b.bin')]).toEqual(contents.slice(1));
    expect(await visitor.git('lfs', 'locks')).toContain('art/b.bin');
    await visitor.git('checkout', 'HEAD~2');
    expect(contentOf(visitor, 'art/a.bin')).toEqual(contents[0]);
  });

  test('a hidden object cannot be downloaded, and an upload does not tell that it exists', async () => {
    expect((await same((object) => batch(server, 'guest', '/open', 'download', object))).body).toContain(
      'LFS_OBJECT_MISSING',
    );
    expect((await same(({ oid }) => batch(server, 'guest', '/open', 'download', { oid, size: 1 }))).body).toContain(
      '404',
    );
    expect((await same((object) => batch(server, 'guest', '/open', 'upload', object))).body).toContain('href');
    expect((await same(({ oid }) => lfsCall(server, 'guest', '/open', 'GET', `objects/${oid}`))).status).toBe(404);
    expect((await upload(server, 'guest', '/open', { ...vaulted, content: absent.content })).status).toBeGreaterThan(
      399,
    );
    for (const tail of [`objects/${vaulted.oid}`, 'locks']) {
      expect((await lfsCall(server, 'guest', '/vault', 'GET', tail)).status).toBe(403);
    }
    expect((await lfsCall(server, 'guest', '/open', 'GET', `objects/${vaulted.oid}`)).status).toBe(404);
  });

  test('a pointer to a hidden object cannot be pushed or committed, however it is spelt', async () => {
    for (const spell of [
      (text: string) => text,
      (text: string) => text.replaceAll('\n', '\r\n'),
      (text: string) => text.padEnd(1024),
    ]) {
      const pushed = await same(async ({ pointer }) => {
        const pack = new Pack();
        const to = pack.commit(pack.oneFile(spell(pointer)));
        return (await rawPushAs(server, 'guest', '/open/pointer', { to, pack })).body;
      });
      const committed = await same(
        async ({ pointer }) => (await commitByApi(server, '/open', { taken: spell(pointer) }, { as: 'guest' })).body,
      );
      expect(pushed).toContain('LFS_OBJECT_MISSING');
      expect(committed.code).toBe('LFS_OBJECT_MISSING');
    }
  });

  test('a merge cannot put a pointer together', async () => {
    const [head, tail] = ['junk\n', 'junk\n'.repeat(300)];
    const one = await server.seed('/open/forged', { file: head + vaulted.pointer + tail }, 'guest');
    const other = await Clone.from(server.gitUrl('/open/forged', 'guest'));
    await one.commitAndPush({ file: vaulted.pointer + tail });

    const merged = await commitAndPropose(other, { file: head + vaulted.pointer });

    expect(merged.refusal).toMatch(/CONFLICT/);
    expect((await lfsCall(server, 'guest', '/open/forged', 'GET', `objects/${vaulted.oid}`)).status).toBe(404);
  });
});
