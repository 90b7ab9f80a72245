import { commitAndPropose, read, TEN_LINES, untilState } from '../proposals/support';
import { GITS, useGit, useServer } from '../support';

const TOP = TEN_LINES.replace('line 0', 'main');
const BOTTOM = TEN_LINES.replace('line 9', 'proposal');
const BLEND = TOP.replace('line 9', 'proposal');

describe.each(GITS)('with %s', (git) => {
  useGit(git);
  const server = useServer();

  beforeAll(async () => {
    const root = await server.clone('/');
    const rules = '[attr]generated -merge\n*.gen generated\n/app/web/deep/anchored.txt -merge\n';
    expect(await commitAndPropose(root, { '.gitattributes': rules })).toMatchObject({ ok: true });
  });

  test('a proposal conflicts wherever a merge in a clone of / does', async () => {
    const conflicting = ['a.gen', 'a.lock', 'a.png', 'deep/anchored.txt', 'deep/own.txt', 'gen.json'];
    const blending = ['anchored.txt', 'driver.txt', 'free.gen', 'own.txt'];
    const all = (text: string, names = [...conflicting, ...blending]) =>
      Object.fromEntries(names.map((name) => [name, text]));
    await server.seed('/app', { '.gitattributes': '\ufeff*.lock merge=binary\r\n\r\nweb/*.png binary\r\n' });
    const main = await server.seed('/app/web', {
      ...all(TEN_LINES),
      '.gitattributes': 'gen.json -merge\nfree.gen merge\ndriver.txt merge=mine\n',
      'deep/.gitattributes': 'own.txt -merge',
    });
    const [agent, second, root] = [
      await server.clone('/app/web'),
      await server.clone('/app/web'),
      await server.clone('/'),
    ];
    await main.commitAndPush(all(TOP));

    await root.commit(
      all(
        BOTTOM,
        [...conflicting, ...blending].map((name) => `app/web/${name}`),
      ),
    );
    await root.tryGit('pull', '--no-rebase');
    expect(await root.lines('-C', 'app/web', 'diff', '--relative', '--name-only', '--diff-filter=U')).toEqual(
      conflicting,
    );

    const refused = await commitAndPropose(agent, all(BOTTOM));
    expect(refused.refusal).toBe('CONFLICT');
    expect((await server.api('GET', `/proposals/${refused.id}/preview`)).body.conflicts).toEqual(conflicting);

    expect(await commitAndPropose(second, all(BOTTOM, blending))).toMatchObject({ ok: true });
    for (const name of blending) expect(await read(server, `/app/web/${name}`)).toBe(BLEND);
  });

  test('merge=union from above keeps the lines of both sides, in a file that was renamed too', async () => {
    await server.seed('/notes', { '.gitattributes': 'CHANGES merge=union\n' });
    const main = await server.seed('/notes/été', { CHANGES: 'one\n', OLD: TEN_LINES });
    const agent = await server.clone('/notes/été');
    await main.commitAndPush({ CHANGES: 'one\nmain\n', OLD: null, 'new/CHANGES': `${TEN_LINES}main\n` });

    const proposed = await commitAndPropose(agent, { CHANGES: 'one\nagent\n', OLD: `${TEN_LINES}agent\n` });

    expect(proposed).toMatchObject({ ok: true });
    expect(await read(server, '/notes/été/CHANGES')).toBe('one\nmain\nagent\n');
    expect(await read(server, '/notes/été/new/CHANGES')).toBe(`${TEN_LINES}main\nagent\n`);
  });

  test("main's attributes count, and not those that the proposal brings", async () => {
    const main = await server.seed('/own', { '.gitattributes': 'a -merge\n', a: TEN_LINES });
    const agent = await server.clone('/own');
    await main.commitAndPush({ a: TOP });
    expect((await commitAndPropose(agent, { '.gitattributes': 'a merge=union\n', a: BOTTOM })).refusal).toBe(
      'CONFLICT',
    );
  });

  test.each(['/late', '/later/inner'])(
    'a rule that lands after the merge was made still counts, for %s',
    async (path) => {
      const main = await server.seed(path, { a: TEN_LINES });
      const agent = await server.clone(path);
      await main.commitAndPush({ a: TOP });
      server.failpoints.arm('integrate.merged', 'hold');
      const proposing = commitAndPropose(agent, { a: BOTTOM });
      await server.failpoints.reached('integrate.merged');
      await server.seed(path.replace('/inner', ''), { '.gitattributes': 'a -merge\n' });
      server.failpoints.release('integrate.merged');

      const { refusal, id } = await proposing;
      expect(refusal).toBe('CONFLICT');
      await untilState(server, id, 'rejected');
      expect(await read(server, `${path}/a`)).toBe(TOP);
    },
  );
});
