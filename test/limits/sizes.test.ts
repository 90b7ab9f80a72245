import { gzipSync } from 'node:zlib';
import { noise, useServer } from '../support';
import { viewTips } from '../trunk/support';
import { get, Pack, pkt, post, pushBody, rawPush, storedFiles, type RawPush } from '../trunk/wire';

const MIB = 1024 ** 2;
const limits = {
  pushCommits: 3,
  packBytes: 6 * MIB,
  objectBytes: MIB,
  commitBytes: 1000,
  treeBytes: 29 * 200,
  changedFiles: 200,
  nesting: 20,
  pathBytes: 100,
  bodyBytes: 5000,
};
const server = useServer({ settings: { limits } });

let directories = 0;
const push = (raw: RawPush) => rawPush(server, `/d${directories++}`, raw);

async function expectRefused(raw: RawPush, code: string, setting?: keyof typeof limits) {
  const before = await viewTips(server);
  const { refusal, body } = await push(raw);
  expect(refusal).toBe(code);
  if (setting) expect(body).toContain(`the limit is ${limits[setting]} (limits.${setting})`);
  expect(await viewTips(server)).toEqual(before);
}

async function expectNothingKept(...args: Parameters<typeof expectRefused>) {
  const before = storedFiles(server);
  await expectRefused(...args);
  expect(storedFiles(server)).toEqual(before);
}

/** Random files that make a pack too long for the server to count as short work. */
function streamed() {
  const pack = new Pack();
  for (let index = 0; index < 5; index++) pack.add('blob', noise(MIB));
  return pack;
}

function wide(pack: Pack, count: number, mode: string, id: string) {
  const name = (index: number) => `${index}`.padStart(3, '0');
  return pack.tree(...Array.from({ length: count }, (_, index): [string, string, string] => [mode, name(index), id]));
}

describe.each([
  ['a small pack', () => new Pack()],
  ['a pack of many objects', () => new Pack().pad()],
  ['a long pack', streamed],
])('%s', (_, newPack) => {
  const offer = (build: (pack: Pack) => string) => {
    const pack = newPack();
    return { to: build(pack), pack };
  };
  const file = (bytes: number) => offer((pack) => pack.commit(pack.oneFile(Buffer.alloc(bytes, directories))));

  test('takes a file of objectBytes, and none larger however well it compresses', async () => {
    await expectNothingKept(file(MIB + 1), 'OBJECT_TOO_LARGE', 'objectBytes');
    await expectNothingKept(file(20 * MIB), 'OBJECT_TOO_LARGE', 'objectBytes');
    expect((await push(file(MIB))).ok).toBe(true);
  });

  test('takes a commit of commitBytes and a tree of treeBytes, and none larger', async () => {
    const HEADER_BYTES = 164;
    const commit = (bytes: number) =>
      offer((pack) => pack.commit(pack.oneFile('x'), [], { message: 'm'.repeat(bytes - HEADER_BYTES) }));
    // Entries of 200 bytes, and the first takes what is left over.
    const tree = (bytes: number) =>
      offer((pack) => {
        const names = Array.from({ length: 29 }, (_, at) => `${10 + at}`.padEnd(172 + (at ? 0 : bytes % 200), 'n'));
        const blob = pack.add('blob', 'x');
        return pack.commit(pack.tree(...names.map((name): [string, string, string] => ['100644', name, blob])));
      });
    await expectNothingKept(commit(limits.commitBytes + 1), 'OBJECT_TOO_LARGE', 'commitBytes');
    await expectNothingKept(tree(limits.treeBytes + 1), 'OBJECT_TOO_LARGE', 'treeBytes');
    expect((await push(commit(limits.commitBytes))).ok).toBe(true);
    expect((await push(tree(limits.treeBytes))).ok).toBe(true);
  });

  test('that is truncated or corrupt leaves nothing behind, and lands once it is whole', async () => {
    const { to, pack } = file(1000);
    const { bytes } = pack;
    const flipped = (at: number) => Buffer.from(bytes.map((byte, index) => (index === at ? byte ^ 0x55 : byte)));
    const undercounted = Buffer.from(bytes);
    undercounted[11]--;
    for (const damaged of [
      ...[5, 12, bytes.length >> 1, bytes.length - 20, bytes.length - 1].map((length) => bytes.subarray(0, length)),
      ...[0, bytes.length - 40, bytes.length - 1].map(flipped),
      undercounted,
    ]) {
      await expectNothingKept({ to, pack: damaged }, 'BAD_PACK');
    }
    expect((await push({ to, pack })).ok).toBe(true);
  });

  test('that counts one object too many has its checksum read as an entry, and is called damaged whatever that claims', async () => {
    const { to, pack } = file(1000);
    const endingIn = (...header: number[]) => {
      const { bytes } = pack;
      bytes[11]++;
      bytes.fill(0, bytes.length - 20).set(header, bytes.length - 20);
      return { to, pack: bytes };
    };
    const [BLOB_OF_1_BYTE, BLOB_OF_2_MIB] = [[0x31], [0xb0, 0x80, 0x80, 0x08]];
    await expectNothingKept(endingIn(...BLOB_OF_1_BYTE), 'BAD_PACK');
    await expectNothingKept(endingIn(...BLOB_OF_2_MIB), 'BAD_PACK');
  });

  test('that lacks a file, or has a tree out of order or with a name twice, leaves nothing behind', async () => {
    const lacking = offer((pack) => pack.commit(pack.tree(['100644', 'a', 'ab'.repeat(20)])));
    await expectNothingKept(lacking, 'BAD_PACK');
    for (const second of ['a', 'b']) {
      const tree = (pack: Pack, blob: string) => pack.tree(['100644', 'b', blob], ['100644', second, blob]);
      await expectNothingKept(
        offer((pack) => pack.commit(tree(pack, pack.add('blob', 'twice')))),
        'BAD_PACK',
      );
    }
  });
});

test('a pack of packBytes lands, and one a byte longer does not', async () => {
  const sized = (bytes: number) => {
    const pack = streamed();
    const to = pack.commit(pack.oneFile(`${bytes}`));
    // Random bytes grow by a fixed amount when they are deflated.
    const trial = new Pack();
    trial.add('blob', noise(bytes - pack.bytes.length));
    const growth = trial.bytes.length - new Pack().bytes.length - (bytes - pack.bytes.length);
    pack.add('blob', noise(bytes - pack.bytes.length - growth));
    expect(pack.bytes.length).toBe(bytes);
    return { to, pack };
  };
  await expectNothingKept(sized(limits.packBytes + 1), 'PACK_TOO_LARGE', 'packBytes');
  expect((await push(sized(limits.packBytes))).ok).toBe(true);
});

test('a push takes pushCommits commits and no more, and an import any number', async () => {
  const pack = new Pack();
  const ids = [];
  for (const content of 'abcd') ids.push(pack.commit(pack.oneFile(content), ids.slice(-1)));
  await expectRefused({ to: ids[3], pack }, 'TOO_MANY_COMMITS', 'pushCommits');
  expect((await push({ to: ids[2], pack })).ok).toBe(true);
  expect((await push({ to: ids[3], pack, ref: 'refs/import/main' })).ok).toBe(true);
});

describe.each(['refs/heads/main', 'refs/import/main'])('a push to %s', (ref) => {
  const offer = (build: (pack: Pack) => string) => {
    const pack = new Pack();
    return { to: pack.commit(build(pack)), pack, ref };
  };

  test('changes changedFiles files and no more, counted as paths', async () => {
    const files = (more: number) =>
      offer((pack) => {
        const blob = pack.add('blob', 'x');
        const ten = wide(pack, 10, '100644', blob);
        return pack.tree(
          ['40000', 'a', wide(pack, 19, '40000', ten)],
          ['40000', 'b', wide(pack, more, '100644', blob)],
        );
      });
    await expectRefused(files(11), 'TOO_MANY_FILES', 'changedFiles');
    expect((await push(files(10))).ok).toBe(true);
  });

  test.each(['files', 'empty directories'])('cannot name a trillion %s with a dozen trees', async (leaves) => {
    const bomb = offer((pack) => {
      let tree = leaves === 'files' ? pack.oneFile('x') : pack.tree();
      for (let level = 0; level < 12; level++) tree = wide(pack, 10, '40000', tree);
      return tree;
    });
    await expectRefused(bomb, 'TOO_MANY_FILES', 'changedFiles');
  });

  test('nests directories `nesting` deep and no deeper, its own path included', async () => {
    const nested = (depth: number) =>
      offer((pack) =>
        Array.from({ length: depth }).reduce<string>((tree) => wide(pack, 1, '40000', tree), pack.oneFile('x')),
      );
    await expectRefused(nested(limits.nesting), 'NESTED_TOO_DEEP', 'nesting');
    expect((await push(nested(limits.nesting - 1))).ok).toBe(true);
  });
});

test.each([
  [`/${'é'.repeat(49)}a`, 200, undefined],
  [`/${'é'.repeat(50)}`, 400, 'PATH_TOO_LONG'],
  ['/a'.repeat(20), 200, undefined],
  ['/a'.repeat(21), 400, 'NESTED_TOO_DEEP'],
])('the URL of %s gets %i', async (path, status, refusal) => {
  const answer = await get(server, `${encodeURI(path)}.git/info/refs?service=git-upload-pack`);
  expect(answer).toMatchObject({ status, refusal });
});

describe.each([
  ['plain', (body: string) => body, {}],
  ['chunked', (body: string) => body, { 'Transfer-Encoding': 'chunked' }],
  ['gzipped', (body: string) => gzipSync(body), { 'Content-Encoding': 'gzip' }],
])('a %s body takes bodyBytes and no more', (_, encode, headers) => {
  const TOO_LARGE = { status: 413, refusal: 'BODY_TOO_LARGE' };

  test('in a fetch', async () => {
    const listing = (bytes: number) => `${pkt('command=ls-refs')}0001${pkt('ref-prefix '.padEnd(bytes - 31, 'x'))}0000`;
    const send = (bytes: number) =>
      post(server, '/git-upload-pack', encode(listing(bytes)), { ...headers, 'Git-Protocol': 'version=2' });
    expect(listing(limits.bodyBytes)).toHaveLength(limits.bodyBytes);
    expect(await send(limits.bodyBytes)).toMatchObject({ status: 200, body: '0000' });
    expect(await send(limits.bodyBytes + 1)).toMatchObject(TOO_LARGE);
  });

  test('in JSON', async () => {
    const json = (bytes: number) => JSON.stringify({ name: `t${directories++}` }).padEnd(bytes);
    const send = (bytes: number) => post(server, '/api/v1/tokens', encode(json(bytes)), headers);
    expect((await send(limits.bodyBytes)).body).toContain('"secret"');
    expect(await send(limits.bodyBytes + 1)).toMatchObject(TOO_LARGE);
  });
});

test.each([
  ['git-receive-pack', 'no pkt-lines', 'hello', {}],
  ['git-receive-pack', 'no flush', pushBody({ to: 'ab'.repeat(20) }).subarray(0, 60), {}],
  ['git-receive-pack', 'SHA-256 ids', pushBody({ from: '0'.repeat(64), to: 'ab'.repeat(32) }), {}],
  ['git-receive-pack', 'endless commands', pkt(`shallow ${'ab'.repeat(20)}`).repeat(200) + '0000', {}],
  ['git-receive-pack', 'bad gzip', 'hello', { 'Content-Encoding': 'gzip' }],
  ['git-upload-pack', 'bad gzip', 'hello', { 'Content-Encoding': 'gzip' }],
  ['git-upload-pack', 'nonsense', `${pkt('nonsense')}0000`, {}],
  ['git-upload-pack', 'an unknown command', `${pkt('command=nonsense')}0000`, { 'Git-Protocol': 'version=2' }],
])('%s answers 400 to %s', async (service, _, body, headers) => {
  expect((await post(server, `/a.git/${service}`, body, headers)).status).toBe(400);
});
