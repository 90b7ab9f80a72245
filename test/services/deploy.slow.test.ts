import { until, useServer } from '../support';

const server = useServer({ tokens: { kept: {}, newer: {} } });
const stateOf = async (token: string) =>
  (await server.api('GET', '/tokens')).body.items.find(({ name }) => name === token)?.state;

function otherGateway(tokens: Record<string, object>) {
  server.options.tokens = tokens;
  return server.spawn('gateway').ready();
}

test("a gateway with other settings revokes none of a running gateway's tokens, and its own go when it does", async () => {
  const other = await otherGateway({ kept: { paths: ['/narrow'] }, older: {} });

  await server.seed('/new', { a: '1' }, 'newer');
  expect([await stateOf('newer'), await stateOf('older')]).toEqual(['valid', 'valid']);

  await other.kill();
  await server.sql("UPDATE gateways SET seen_at = now() - interval '1 hour' WHERE address LIKE $1", [
    `%:${new URL(other.url).port}`,
  ]);
  await until(async () => (await stateOf('older')) === 'revoked');
  await server.seed('/wide', { a: '1' }, 'kept');
});

test('a gateway that was taken for gone, and is not, gets its tokens back', async () => {
  await server.sql("WITH gone AS (DELETE FROM gateways) UPDATE tokens SET revoked_at = now() WHERE name = 'newer'");
  await until(async () => (await stateOf('newer')) === 'valid');
});

test('a lone server that restarts without a token has revoked it by the time it is ready', async () => {
  server.options.tokens = { kept: {} };
  await server.restart();
  expect([await stateOf('kept'), await stateOf('newer')]).toEqual(['valid', 'revoked']);
});
