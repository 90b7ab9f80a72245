import type { TestServer } from '../support';

export async function mint(server: TestServer, name: string, wanted = {}) {
  const answer = await server.api('POST', '/tokens', { name, ...wanted });
  expect(answer).toMatchObject({ status: 201 });
  return answer.body;
}

/** Leaves a token as it is after its time has passed and the hourly schedule has noticed. */
export async function expire(server: TestServer, name: string) {
  await server.sql('UPDATE tokens SET expires_at = now(), revoked_at = now() WHERE name = $1', [name]);
}
