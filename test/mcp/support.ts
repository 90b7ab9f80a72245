import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLEAN_ENV, MAIN_JS, type TestServer } from '../support';

const open: Client[] = [];
afterEach(() => Promise.all(open.splice(0).map((client) => client.close())));

/** The official client. `call` gives an answer's structured content, with its text as `said`. */
export async function connect(server: TestServer, as: string, over = 'http', options = {}) {
  const client = new Client({ name: 'test', version: '1' }, options);
  open.push(client);
  const token = server.secret(as);
  await client.connect(
    over === 'http'
      ? new StreamableHTTPClientTransport(new URL('/api/v1/mcp', server.url), {
          requestInit: { headers: { Authorization: `Bearer ${token}` } },
        })
      : new StdioClientTransport({
          command: process.execPath,
          args: [MAIN_JS, 'mcp'],
          env: { ...CLEAN_ENV, TRUNKLINE_URL: server.url, TRUNKLINE_TOKEN: token },
        }),
  );
  const call = async (name: string, input = {}) => {
    const { structuredContent, content, isError } = await client.callTool({ name, arguments: input });
    return { ...(structuredContent as Record<string, never>), said: content[0].text, isError };
  };
  return { client, call };
}
