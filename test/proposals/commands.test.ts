import { MAIN_JS, run, useServer } from '../support';
import { commitAndPropose, proposalOf, read } from './support';

const server = useServer();

test('a draft is proposed from its clone, shown, integrated and reverted', async () => {
  const clone = await server.seed('/app', { a: 'a\n' });
  await clone.commit({ b: 'new\n' });

  const { id } = JSON.parse((await server.cli(['propose', '--draft', '--json'], { cwd: clone.dir })).stdout);
  expect((await server.cli(['proposal', 'show', `${id}`])).stdout).toMatch(/^state +open$.*^\+new$/ms);
  expect(await server.cli(['integrate', `${id}`])).toMatchObject({ code: 0 });
  expect(await read(server, '/app/b')).toBe('new\n');

  const { operationId } = await proposalOf(server, id);
  expect(await server.cli(['op', 'revert', operationId])).toMatchObject({ code: 0 });
  expect(await server.files('/app')).toEqual(['a']);
});

test('a diff ends quietly when its reader has had enough', async () => {
  const clone = await server.seed('/long', { a: 'a\n' });
  const { id } = await commitAndPropose(clone, { b: 'line\n'.repeat(100_000) }, 'draft');
  const env = { TRUNKLINE_URL: server.url, TRUNKLINE_TOKEN: server.secret() };

  const shown = await run(
    'sh',
    ['-c', '"$@" | head -1', 'sh', process.execPath, MAIN_JS, 'proposal', 'show', `${id}`],
    { env },
  );

  expect(shown).toMatchObject({ stdout: expect.stringMatching(/^proposal +\d+\n$/), stderr: '' });
});
