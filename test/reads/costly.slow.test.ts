import { until, useServer } from '../support';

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
