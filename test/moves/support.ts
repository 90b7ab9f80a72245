import type { TestServer } from '../support';

export function move(
  server: TestServer,
  from: string,
  to: string,
  { as = 'admin', ...more }: Record<string, unknown> = {},
) {
  return server.api('POST', '/moves', { from, to, ...more }, { as: as as string });
}

export async function moved(server: TestServer, from: string, to: string, more = {}) {
  const answer = await move(server, from, to, more);
  expect(answer.body).toMatchObject({ from, to });
  return answer.body;
}

export async function codeOf(answer: Promise<{ body: { code?: string } }>) {
  return (await answer).body.code;
}

export async function mint(server: TestServer, name: string, rights: object) {
  const { body } = await server.api('POST', '/tokens', { name, ...rights });
  expect(body).toMatchObject({ name });
  return { secret: body.secret as string };
}
