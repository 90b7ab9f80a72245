import { run, until, useServer } from '../support';

const server = useServer({
  settings: { limits: { readSeconds: 5, gitProcesses: 2 } },
  tokens: { greedy: { roles: [] } },
});

test("costly searches are stopped, and hold up neither another token's search nor a landing", async () => {
  // Each line stays under PCRE's own limit, and all of them together take many minutes.
  const clone = await server.seed('/app', { costly: `${'a'.repeat(20)}!b\n`.repeat(200_000), plain: 'needle\n' });
  const query = new URLSearchParams({ q: '^(a+)+b', regex: 'true' });
  let answered = 0;
  const costly = [1, 2, 3].map(() =>
    server.api('GET', `/search?${query}`, undefined, { as: 'greedy' }).finally(() => answered++),
  );
  await until(async () => JSON.stringify((await server.api('GET', '/diagnosis')).body).includes('GET /api/v1/search'));

  expect((await server.api('GET', '/search?q=needle')).body.items).toHaveLength(1);
  await clone.commitAndPush({ plain: 'landed\n' });
  expect(answered).toBeLessThan(3);
  for (const { body } of await Promise.all(costly)) {
    expect(body).toMatchObject({ items: [], next: null, cut: expect.stringMatching(/limits\.readSeconds.*narrower/) });
  }
});

test('a diff of very many files is cut with a clear message, and a landing goes on beside it', async () => {
  const clone = await server.seed('/wide', { file: 'one\n' });
  const treeOf = async (entry: string) => {
    const input = Array.from({ length: 400 }, (_, index) => `${entry}\tentry-${index}\n`).join('');
    return (await run('git', ['mktree'], { cwd: clone.dir, input })).stdout.trim();
  };
  const files = await treeOf(`100644 blob ${await clone.git('rev-parse', 'HEAD:file')}`);
  const wide = await clone.git('commit-tree', '-p', 'HEAD', '-m', 'Widen', await treeOf(`040000 tree ${files}`));
  await clone.git('push', 'origin', `${wide}:refs/for/main`, '-o', 'draft');

  const diff = server.api('GET', `/commits/${wide}?patch=true`, undefined, { as: 'greedy' });
  await clone.commitAndPush({ file: 'two\n' });
  // On a busy machine the limit on time comes before the one on size.
  const { cut, hint } = (await diff).body;
  expect(cut ?? hint).toContain('Ask for a narrower path');
});
