import { once } from 'node:events';
import type { Command } from 'commander';
import { VERSION } from '../../runtime/files';
import { clientCommand, connect, type ClientFlags } from '../client/command';
import { examples } from '../client/format';

export function addMcpCommand(program: Command): void {
  clientCommand(
    program,
    'mcp',
    "give an agent the server's tools, by the Model Context Protocol on standard input and output",
  )
    .addHelpText('after', examples('mcp --url http://127.0.0.1:7420'))
    .action(async (flags: ClientFlags) => {
      const api = connect(flags);
      const me = await api.call('GET /me');
      // Loaded here, so that no other command pays for it.
      const { serveOnStdio } = await import('../../mcp/index.js');
      const served = serveOnStdio(api.location, me, VERSION);
      await once(process.stdin, 'end');
      await served.close();
    });
}
