import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createPort, type AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';
import { isElsewhere, serveProxy } from '../../runner/proxy';
import { run } from '../support';
import { confined, runIn } from './support';

const sandbox = confined();
let connections = 0;
const service = createServer((request, response) => response.end(`served ${request.url}`));
service.on('connection', () => connections++);
const port = () => (service.address() as AddressInfo).port;

beforeAll(() => once(service.listen(0, '127.0.0.1'), 'listening'));
beforeEach(() => (connections = 0));
afterAll(() => service.close());

/** A client for `node -e`, given the way, the host and the port. It prints the answer's status and body, or the error. */
const CLIENT = `
  const [way, host, port] = process.argv.slice(1);
  const proxy = way === "direct" ? undefined : new URL(process.env.http_proxy);
  const get = (target) => "GET " + target + " HTTP/1.1\\r\\nHost: test\\r\\nConnection: close\\r\\n\\r\\n";
  const socket = proxy ? net.connect(proxy.port, proxy.hostname) : net.connect(port, host);
  if (way === "tunnel") socket.write("CONNECT " + host + ":" + port + " HTTP/1.1\\r\\n\\r\\n" + get("/file"));
  else socket.write(get(proxy ? "http://" + host + ":" + port + "/file" : "/file"));
  socket.on("error", (error) => console.log(error.code)).pipe(process.stdout);`;
const client = (way: string, host = '127.0.0.1') => `node -e '${CLIENT}' ${way} '${host}' ${port()}`;

test.each([false, true])("with network: %s, a run cannot connect to a port on the host's loopback", async (network) => {
  expect((await run('sh', ['-c', client('direct')])).stdout).toContain('served /file');

  expect((await runIn(sandbox, client('direct'), { network })).output).toBe('ECONNREFUSED\n');
  expect(connections).toBe(1);
});

test('a run has no interface but its own loopback, and with no network no proxy', async () => {
  const { output } = await runIn(sandbox, `node -p 'Object.keys(os.networkInterfaces()).join()'; env | grep -i proxy`);

  expect(output).toBe('lo\n');
});

test.each(['plain', 'tunnel'])("the proxy refuses a %s request for the host's loopback, however spelt", async (way) => {
  const hosts = ['127.0.0.1', 'localhost', '0.0.0.0', '2130706433', '[::ffff:127.0.0.1]'];
  const { output } = await runIn(sandbox, hosts.map((host) => client(way, host)).join(';'), { network: true });

  expect(output.match(/is local to the runner's machine/g)).toHaveLength(hosts.length);
  expect(connections).toBe(0);
});

test.each(['plain', 'tunnel'])('the proxy passes a %s request on to an address that is allowed', async (way) => {
  const proxyPort = createPort();
  await once(proxyPort.listen(0, '127.0.0.1'), 'listening');
  const close = serveProxy(proxyPort, (address) => address === '127.0.0.1');
  const env = { http_proxy: `http://127.0.0.1:${(proxyPort.address() as AddressInfo).port}` };

  const { stdout } = await run('sh', ['-c', client(way, 'localhost')], { env }).finally(close);

  expect(stdout).toMatch(/200 OK.*served \/file/s);
});

test("an address is elsewhere unless it is the machine's own or link-local", () => {
  const own = Object.values(networkInterfaces()).flatMap((addresses) => addresses.map(({ address }) => address));
  const local = [...own, '127.9.9.9', '::', '::1', '::ffff:7f00:1', '169.254.1.1', 'fe80::1'];

  expect(local.filter(isElsewhere)).toEqual([]);
  expect(['203.0.113.7', '2001:db8::7'].filter(isElsewhere)).toHaveLength(2);
});
