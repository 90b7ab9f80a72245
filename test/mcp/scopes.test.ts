import { setPolicy } from '../proposals/support';
import { useServer } from '../support';
import { checked } from '../trains/support';
import { connect } from './support';

const server = useServer({
  tokens: { agent: { kind: 'agent', paths: ['/open/a', '/open/b'], readPaths: ['/open'] } },
});

test('no tool shows anything from outside the read paths, and inside them the whole job works', async () => {
  await server.seed('/hidden', { 'marked-name': 'marked content\n' });
  await server.seed('/open', { 'a/file': 'one content\n', 'b/file': 'two\n' });
  await setPolicy(server, '/open', { approvals: { min: 1 } });
  const [agent, admin] = [await connect(server, 'agent'), await connect(server, 'admin')];
  const root = await server.tip('/');
  const secret = { message: 'marked title', base: root, files: [{ path: '/hidden/more', content: 'marked' }] };
  const theirs = await admin.call('propose', { ...secret, draft: true });
  const hidden = { path: '/hidden/marked-name' };
  const [byId, at] = [{ proposal: theirs.proposal }, { rev: root, path: '/open' }];

  const refused = [
    ['list_files', {}],
    ['list_files', at],
    ['read_file', hidden],
    ['search', { query: 'content' }],
    ['history', hidden],
    ['history', { ...hidden, blame: '1-' }],
    ['diff', byId],
    ['diff', { commit: theirs.head }],
    ['get_proposal', byId],
    ['comment', { ...byId, body: 'Hello' }],
    ['finish_proposal', { ...byId, action: 'close' }],
    ['lease', { action: 'take', path: '/hidden' }],
    ['propose', { message: 'Take', base: root, files: [{ path: '/open/a/taken', from: hidden.path }] }],
  ] as const;
  for (const [name, input] of refused) {
    const { code, said } = await agent.call(name, input);
    expect({ name, code }).toEqual({
      name,
      code: expect.stringMatching(/^(OUT_OF_SCOPE|NOT_FOUND|UNKNOWN_REVISION)$/),
    });
    expect(said.replaceAll(hidden.path, '')).not.toContain('marked');
  }
  expect((await agent.call('list_proposals')).items).toEqual([]);

  const { commit: base, items } = await agent.call('search', { query: 'content', path: '/open' });
  expect(items).toMatchObject([{ path: '/open/a/file' }]);
  const files = [
    { path: '/open/a/file', edits: [{ old: 'one', new: '1' }] },
    { path: '/open/b/file', edits: [{ old: 'two', new: '2' }] },
  ];
  const { proposal, head } = await agent.call('propose', { message: 'Count', base, files });
  expect((await agent.call('diff', { proposal })).total).toBe(2);
  await admin.call('review', { proposal, head, decision: 'approve' });
  expect((await agent.call('get_proposal', { proposal, waitSeconds: 50 })).state).toBe('landed');
});

test('an agent is told that a check failed, though it may not read the log', async () => {
  const runner = await checked(server, '/open/a/tested', { inputs: ['/elsewhere'] });
  const agent = await connect(server, 'agent');
  const { commit: base } = await agent.call('list_files', { path: '/open' });
  const files = [{ path: '/open/a/tested/new', content: 'new' }];
  const { proposal, head } = await agent.call('propose', { message: 'Add', base, files });
  await (await connect(server, 'admin')).call('review', { proposal, head, decision: 'approve' });
  await runner.end(await runner.take(), 1, 'marked output');

  const failed = await agent.call('get_proposal', { proposal, waitSeconds: 50 });
  expect(failed).toMatchObject({ state: 'rejected', code: 'CHECK_FAILED', isError: false });
  expect(failed.said).not.toContain('marked');
});
