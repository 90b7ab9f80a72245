import { amend, commitAndPropose, eventsOf, integrate, propose, TEN_LINES } from '../proposals/support';
import { useServer } from '../support';

const server = useServer({
  tokens: { dev: {}, lead: { roles: ['review'] }, outsider: { roles: ['review'], paths: ['/elsewhere'] } },
});
const comment = async (id, body, as = 'lead') =>
  (await server.api('POST', `/proposals/${id}/comments`, body, { as })).body;
const threads = async (id, query = '') => (await server.api('GET', `/proposals/${id}/comments${query}`)).body.items;
const places = async (id) =>
  (await threads(id)).map(({ file, line, outdated }) => `${file}:${line}${outdated ? '!' : ''}`);

async function draft(path: string) {
  const clone = await server.seed(path, { 'a.txt': TEN_LINES, 'gone.txt': 'old\n' }, 'dev');
  const files = { 'a.txt': `${TEN_LINES}new\n`, 'gone.txt': null, 'image.png': Buffer.from([1, 0, 2]) };
  return { clone, ...(await commitAndPropose(clone, files, 'draft')) };
}

test('a thread follows its line through an amend, a rebase and a rename, and is outdated while the line is changed', async () => {
  const { clone, id, head } = await draft('/follow');
  for (const line of [3, 11]) await comment(id, { body: 'Why?', file: '/follow/a.txt', line });
  await comment(id, { body: 'Too long', file: 'follow/a.txt' });
  const again = () => propose(clone, 'draft', `proposal=${id}`);

  await amend(clone, { 'a.txt': `${TEN_LINES}one more\nnewer\n` });
  await again();
  expect(await places(id)).toEqual(['/follow/a.txt:3', '/follow/a.txt:11!', '/follow/a.txt:null']);

  await server.seed('/follow', { 'a.txt': `top\ntop\n${TEN_LINES}` });
  await clone.git('pull', '--rebase');
  await again();
  await comment(id, { body: 'Read before the pushes', file: '/follow/a.txt', line: 1, head: head.slice(0, 7) });
  expect(await places(id)).toEqual(['/follow/a.txt:5', '/follow/a.txt:11!', '/follow/a.txt:null', '/follow/a.txt:3']);

  await amend(clone, { 'a.txt': null, 'é b.txt': `${TEN_LINES}one more\nnew` });
  await again();
  expect(await places(id)).toEqual([
    '/follow/é b.txt:3',
    '/follow/é b.txt:12',
    '/follow/é b.txt:null',
    '/follow/é b.txt:1',
  ]);
  expect((await threads(id))[1]).toMatchObject({ head, original: { file: '/follow/a.txt', line: 11, quote: 'new' } });

  await amend(clone, { 'é b.txt': null });
  await again();
  expect((await threads(id)).map(({ outdated }) => outdated)).toEqual([true, true, true, true]);
});

test("the author's next push prints the open threads, and the commands that it names answer them", async () => {
  const { clone, id } = await draft('/printed');
  const say = (as, ...args) =>
    server.cli(['proposal', 'comment', `${id}`, ...args], { as, input: 'Two\r\nlines \x1b[2J\n' });
  expect((await say('lead', '-', '--file', '/printed/a.txt', '--line', '11')).stdout).toMatch(/^Started thread #\d+ /);
  const [first] = await threads(id);
  const settled = await comment(id, { body: 'Settled' });
  await server.cli(['proposal', 'resolve', `${settled.id}`], { as: 'dev' });

  await amend(clone, { 'a.txt': `top\n${TEN_LINES}new\n` });
  const { stderr } = await propose(clone, 'draft');
  expect(stderr).toMatch(
    /has 1 open thread: *\nremote: +#\d+ on \/printed\/a.txt:12 *\nremote: +lead: Two lines {2}\[2J/,
  );
  expect(stderr).not.toContain('Settled');

  await say('dev', 'Done', '--reply-to', `${first.id}`, '--resolve');
  expect((await propose(clone, 'draft')).stderr).not.toContain('thread');
  const { stdout } = await server.cli(['proposal', 'show', `${id}`, '--no-diff']);
  expect(stdout).toMatch(
    /a.txt:12, resolved by dev\n {2}> new\n {2}lead, .*\n {4}Two\n {4}lines \ufffd\[2J\n {2}dev, .*\n {4}Done\n/,
  );
});

test('replies join one thread, each change has one event, and threads outlast the landing', async () => {
  const { id } = await draft('/talked');
  const first = await comment(id, { body: 'Why delete it?', file: '/talked/gone.txt' });
  const reply = await comment(id, { body: 'Unused', replyTo: first.id }, 'dev');
  await comment(id, { body: 'Good', replyTo: reply.id });
  const other = await comment(id, { body: 'In general' });
  const resolve = (body = {}) => server.api('POST', `/comments/${reply.id}/resolve`, body, { as: 'dev' });
  for (const answer of [await resolve(), await resolve()])
    expect(answer.body).toMatchObject({ id: first.id, resolvedBy: 'dev' });
  expect((await threads(id, '?state=open')).map((one) => one.id)).toEqual([other.id]);
  expect((await threads(id, `?cursor=${first.id}&limit=1`)).map((one) => one.id)).toEqual([other.id]);
  await resolve({ resolved: false });
  await integrate(server, id, 'dev');

  expect((await threads(id))[0]).toMatchObject({
    resolved: false,
    outdated: false,
    replies: [{ body: 'Unused' }, { body: 'Good' }],
  });
  const events = (await eventsOf(server, id, 'integrated')).filter(({ data }) => data.threadId === first.id);
  expect(events).toMatchObject([
    { what: 'commented', data: { requester: 'lead', commentId: first.id, file: '/talked/gone.txt', path: '/talked' } },
    { what: 'commented', data: { requester: 'dev', body: 'Unused' } },
    { what: 'commented', data: { body: 'Good' } },
    { what: 'resolved', data: { resolved: true } },
    { what: 'resolved', data: { resolved: false } },
  ]);
  expect(await comment(id, { body: 'Afterwards', file: '/talked/a.txt', line: 1 })).toMatchObject({ line: 1 });
});

test('a comment that cannot be placed is refused with its cause', async () => {
  const { id } = await draft('/wrong');
  const elsewhere = await comment((await draft('/another')).id, { body: 'Hello' });
  const cases: [object, RegExp][] = [
    [{ file: 'a.txt' }, /no file \/a.txt.*from the root, as in \/wrong\/FILE/],
    [{ file: '/wrong' }, /no file/],
    [{ file: '/wrong/a.txt', line: 12 }, /has 11 lines/],
    [{ file: '/wrong/gone.txt', line: 1 }, /is deleted/],
    [{ file: '/wrong/image.png', line: 1 }, /is binary/],
    [{ line: 1 }, /only with file/],
    [{ replyTo: elsewhere.id }, /no comment/],
    [{ head: '1234567' }, /has had no head/],
    [{ body: ' \n' }, /takes some text/],
    [{ body: 'a\0' }, /NUL/],
    [{ body: 'a\ud800' }, /surrogate/],
  ];
  for (const [wrong, cause] of cases) {
    const { detail, hint } = await comment(id, { body: 'Hello', ...wrong });
    expect(`${detail} ${hint}`).toMatch(cause);
  }
  expect(await comment(id, { body: 'Hello' }, 'outsider')).toMatchObject({ code: 'OUT_OF_SCOPE' });
  expect(await threads(id)).toEqual([]);

  const fill =
    "INSERT INTO comments (proposal_id, author, body, head) SELECT $1, 'lead', 'x', '' FROM generate_series(1, 1000)";
  await server.sql(fill, [id]);
  expect(await comment(id, { body: 'One more' })).toMatchObject({ code: 'TOO_MANY_COMMENTS' });
});
