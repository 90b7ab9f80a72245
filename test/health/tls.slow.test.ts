import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer, type Http2SecureServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { probe } from '../operations/support';
import { TestServer, until } from '../support';
import { certificates } from '../support/certificates';

const API_KEY = 'key-for-this-test';
const NAME = 'temporal.test';
const { file, certify } = certificates();
const server = new TestServer({ role: 'gateway' });
let proxy: Http2SecureServer;
let upstream;

/** Stands before the real Temporal as a cluster's front end would: it wants a client certificate and the API key. */
function startProxy() {
  const [key, cert, ca] = ['server.key', 'server.pem', 'ca.pem'].map((name) => readFileSync(file(name)));
  upstream = connect(`http://${process.env.TEST_TEMPORAL_ADDRESS}`);
  proxy = createSecureServer({ key, cert, ca, requestCert: true, rejectUnauthorized: true });
  proxy.on('stream', (call, headers) => {
    call.on('error', () => {});
    if (headers.authorization !== `Bearer ${API_KEY}`) {
      const refusal = { 'content-type': 'application/grpc', 'grpc-status': '16', 'grpc-message': 'wrong API key' };
      return call.respond(refusal, { endStream: true });
    }
    const passed = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => call.destroy());
    let trailers = {};
    passed.on('trailers', (given) => (trailers = given));
    passed.on('response', (answer) => {
      if (call.closed) return;
      const endStream = 'grpc-status' in answer;
      call.respond(answer, { endStream, waitForTrailers: !endStream });
      if (!endStream) passed.pipe(call).on('wantTrailers', () => call.sendTrailers(trailers));
    });
    call.on('close', () => passed.destroy()).pipe(passed);
  });
  return once(proxy.listen(0, '127.0.0.1'), 'listening');
}

beforeAll(async () => {
  await certify('ca');
  await certify('stranger');
  await certify('server', 'ca', `DNS:${NAME}`);
  await certify('client', 'ca');
  await startProxy();
  server.options.env = {
    TEMPORAL_ADDRESS: `127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    TEMPORAL_API_KEY: API_KEY,
    TEMPORAL_TLS_SERVER_NAME: NAME,
    TEMPORAL_TLS_CA: file('ca.pem'),
    TEMPORAL_TLS_CERT: file('client.pem'),
    TEMPORAL_TLS_KEY: file('client.key'),
  };
  await server.create();
});

afterAll(async () => {
  await server.stop();
  upstream.destroy();
  proxy.close();
});

test('a gateway and a worker land a push over mutual TLS with an API key, and never log the key', async () => {
  const worker = await server.spawn('worker').ready();
  await server.seed('/secure', { a: '1' });
  await until(async () => (await probe(server.url, '/readyz')).status === 200);
  expect(server.main.output + worker.output).not.toContain(API_KEY);
});

test.each([
  ['a wrong API key', { TEMPORAL_API_KEY: 'another' }, /wrong API key/],
  ['a certificate from another authority', { TEMPORAL_TLS_CA: file('stranger.pem') }, /certificate/i],
])('a worker does not start with %s, and says why', async (_, wrong, cause) => {
  const { env } = server.options;
  server.options.env = { ...env, ...wrong };
  const worker = server.spawn('worker');
  server.options.env = env;
  await expect(worker.ready()).rejects.toThrow(cause);
});
