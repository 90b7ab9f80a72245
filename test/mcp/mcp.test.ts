import { setPolicy } from '../proposals/support';
import { useServer } from '../support';
import { checked } from '../trains/support';
import { connect } from './support';

const server = useServer({
  tokens: {
    agent: { kind: 'agent', paths: ['/http', '/stdio', '/own', '/again', '/made', '/fresh'] },
    reviewer: { roles: ['review'] },
    reader: { roles: [] },
  },
});
const edit = (path: string, old: string, fresh: string) => [{ path, edits: [{ old, new: fresh }] }];

test.each(['http', 'stdio'])('over %s, an agent does its whole job with no clone', async (over) => {
  const files = { 'src/limits.ts': 'export const retries = 3;\r\nexport const timeout = 30;\r\n' };
  const runner = await checked(server, `/${over}`, {}, { files, policy: { approvals: { min: 1 } } });
  const [agent, reviewer] = [await connect(server, 'agent', over), await connect(server, 'reviewer')];

  const [{ path, line }] = (await agent.call('search', { query: 'timeout', path: `/${over}` })).items;
  const file = await agent.call('read_file', { path });
  expect(file.said).toContain(`${line}\texport const timeout = 30;`);
  const change = { message: 'Wait longer', base: file.commit, files: edit(path, '= 30;', '= "60";') };
  const { proposal, state } = await agent.call('propose', change);
  expect(state).toBe('blocked');
  expect((await agent.call('propose', change)).proposal).toBe(proposal);

  const { to: first, said: patch } = await reviewer.call('diff', { proposal });
  expect(patch).toContain('+export const timeout = "60";');
  await reviewer.call('comment', { proposal, path, line, body: 'In which unit?' });
  await reviewer.call('review', { proposal, head: first, decision: 'approve' });
  const run = await runner.take();
  const waiting = agent.call('get_proposal', { proposal, waitSeconds: 50 });
  await runner.end(run, 1, `${'noise\n'.repeat(5000)}timeout must be a number\n`);
  const failed = await waiting;
  expect(failed).toMatchObject({ state: 'rejected', code: 'CHECK_FAILED' });
  expect(failed.said).toMatch(/In which unit\?[^]*timeout must be a number\nNext: .*propose/);
  expect(failed.said.length).toBeLessThan(6000);

  const { commit: base } = await agent.call('read_file', { path, proposal });
  const mend = { proposal, base, message: 'Use a number', files: edit(path, '"60";', '60;\n// In seconds.') };
  const { head } = await agent.call('propose', mend);
  const replyTo = Number(/Thread (\d+)/.exec(failed.said)[1]);
  const reply = await agent.call('comment', { proposal, replyTo, body: 'Seconds.', resolve: true });
  expect(reply).toMatchObject({ thread: replyTo, resolved: true });
  await reviewer.call('review', { proposal, head, decision: 'approve' });
  await runner.end(await runner.take(), 0);

  expect(await agent.call('get_proposal', { proposal, waitSeconds: 50 })).toMatchObject({
    state: 'landed',
    openThreads: [],
  });
  expect((await server.api('GET', `/blob?path=${path}`)).body).toBe(
    'export const retries = 3;\r\nexport const timeout = 60;\r\n// In seconds.\r\n',
  );
  expect((await agent.call('history', { path, blame: '2' })).items).toMatchObject([{ proposalId: proposal }]);
});

test('a token is shown only its tools, and all of them fit in 14,000 bytes', async () => {
  const toolsOf = async (as: string) => (await (await connect(server, as)).client.listTools()).tools;
  const namesOf = async (as: string) => (await toolsOf(as)).map(({ name }) => name);
  const all = await toolsOf('admin');
  expect(all).toHaveLength(12);
  expect(Buffer.byteLength(JSON.stringify(all))).toBeLessThan(14_000);
  const reads = all.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name);
  expect(await namesOf('reader')).toEqual(reads);
  expect(await namesOf('reviewer')).toEqual([...reads, 'comment', 'review', 'finish_proposal']);
  expect(await namesOf('agent')).toEqual(all.map(({ name }) => name).filter((name) => name !== 'review'));
});

test("a tool keeps to the token's roles and paths, and refuses with a code and a next step", async () => {
  await server.seed('/theirs', { file: 'old\n' });
  const [agent, reviewer, admin] = await Promise.all(['agent', 'reviewer', 'admin'].map((as) => connect(server, as)));
  const change = { message: 'Change', base: await server.tip('/'), files: edit('/theirs/file', 'old', 'new') };
  await expect(reviewer.call('propose', change)).rejects.toThrow('propose');
  expect(await agent.call('propose', change)).toMatchObject({ isError: true, code: 'OUT_OF_SCOPE' });
  expect((await agent.call('lease', { action: 'take', path: '/theirs' })).code).toBe('OUT_OF_SCOPE');

  const { proposal, state } = await admin.call('propose', { ...change, draft: true });
  expect(state).toBe('draft');
  expect((await agent.call('propose', { ...change, proposal })).isError).toBe(true);
  for (const action of ['land', 'close'])
    expect((await agent.call('finish_proposal', { proposal, action })).isError).toBe(true);
  expect((await reviewer.call('finish_proposal', { proposal, action: 'close' })).code).toBe('ROLE_REQUIRED');
  expect((await agent.call('read_file', { path: '/theirs' })).said).toMatch(/^NOT_A_FILE: .*\nNext: .*list_files/);
  expect((await admin.call('list_proposals', { only: 'mine' })).items).toMatchObject([{ id: proposal }]);
  expect((await admin.call('finish_proposal', { proposal, action: 'land' })).state).toBe('landed');
});

test("arguments that do not fit a tool's schema are refused like any other request", async () => {
  const agent = await connect(server, 'agent');
  const refused = await agent.call('read_file', { file: '/own/file' });
  expect(refused).toMatchObject({ isError: true, code: 'INVALID_REQUEST' });
  expect(refused.said).toMatch(/^INVALID_REQUEST: path: .*; file: unknown key\.\nNext: Mend the argument/);
  const { inputSchema } = (await agent.client.listTools()).tools.find(({ name }) => name === 'read_file');
  expect(inputSchema).toMatchObject({ required: ['path'], additionalProperties: false });
});

test('an agent lands a large file under its lease, and reads all of it back in short answers', async () => {
  const { call } = await connect(server, 'agent', 'http', { versionNegotiation: { mode: 'auto' } });
  const { lease, fence } = await call('lease', { action: 'take', path: '/own', exclusive: true });
  const rows = Array.from({ length: 700 }, (_, index) => `row ${index} ${'x'.repeat(400)}`);
  const files = [{ path: '/own/rows', content: `${rows.join('\n')}\n` }];
  const landed = await call('propose', { message: 'Add', base: (await call('list_files')).commit, files, fence });
  expect(landed.state).toBe('landed');
  expect((await call('lease', { action: 'release', lease })).released).toBe(true);

  const [read, found, answers] = [[], [], [await call('diff', { commit: landed.landedCommit })]];
  for (let lines = '1-'; lines; lines = answers.at(-1).next) {
    answers.push(await call('read_file', { path: '/own/rows', lines }));
    read.push(answers.at(-1).text);
  }
  for (let cursor; cursor !== null; cursor = answers.at(-1).next) {
    answers.push(await call('search', { query: 'row 1', path: '/own', cursor }));
    found.push(...answers.at(-1).items.map(({ text }) => text));
  }
  expect(answers[0].said).toMatch(/added \/own\/rows[^]*cut at/);
  expect(read.join('\n')).toBe(rows.join('\n'));
  expect(found).toEqual(rows.filter((row) => row.startsWith('row 1')));
  expect(Math.max(...answers.map(({ said }) => said.length))).toBeLessThan(20_500);
});

test.each([true, false])('a change that was closed can be proposed again, with draft: %s', async (draft) => {
  await server.seed(`/again/${draft}`, { file: 'one\ntwo\n' });
  await setPolicy(server, `/again/${draft}`, { approvals: { min: 1 } });
  const { call } = await connect(server, 'agent');
  const path = `/again/${draft}/file`;
  const { commit: base } = await call('history', { path });
  const change = { message: 'Count', base, draft, files: [...edit(path, 'one', '1'), ...edit(path, 'two', '2')] };
  const first = await call('propose', change);
  await call('finish_proposal', { proposal: first.proposal, action: 'close' });

  const { proposal, state } = await call('propose', change);
  expect([proposal, state]).toEqual([first.proposal + 1, first.state]);
  expect((await call('propose', change)).proposal).toBe(proposal);
  const replacement = (fresh: string) => ({ ...change, proposal, replace: true, files: edit(path, 'one', fresh) });
  expect((await call('read_file', { path, proposal })).text).toBe('1\n2');
  for (const fresh of ['I', 'i', 'I']) await call('propose', replacement(fresh));
  expect((await call('read_file', { path, proposal })).text).toBe('I\ntwo');
});

test('each answer says what is true after the call, and gives its reader a step that works', async () => {
  await server.seed('/made', { file: 'one\n' });
  await setPolicy(server, '/made', { requireAgentProvenance: true, approvals: { min: 1 } });
  const [agent, reviewer] = [await connect(server, 'agent'), await connect(server, 'reviewer')];
  const change = { message: 'Count', base: await server.tip('/'), files: edit('/made/file', 'one', '1') };
  const wrong = await agent.call('propose', { ...change, files: edit('/made/file', 'two', '2') });
  expect(wrong.said).toMatch(/^EDIT_MISMATCH: In \/made: .* in file/);
  const { proposal, head, next } = await agent.call('propose', change);
  expect(next).toContain('files: []');

  const recorded = await agent.call('propose', { ...change, proposal, files: [], model: 'test-model' });
  expect(recorded).toMatchObject({ head, reason: expect.not.stringContaining('provenance') });
  const reviewed = await reviewer.call('review', { proposal, head, decision: 'request-changes', comment: 'Why?' });
  expect(reviewed.said).toMatch(/the changes that reviewer asked[^]*Next: It is agent's to change/);
});

test('a base of none creates the directory, and changes none that exists', async () => {
  const { call } = await connect(server, 'agent');
  const change = (content: string) => ({ message: 'Start', base: 'none', files: [{ path: '/fresh/file', content }] });
  expect((await call('propose', change('one'))).state).toBe('landed');
  expect((await call('propose', change('two'))).code).toBe('UNKNOWN_BASE');
});

test('there is no session to listen to', async () => {
  expect((await server.api('GET', '/mcp')).status).toBe(405);
});
