import { Option, type Command } from 'commander';
import type { ProcessRole } from '../server/run';

interface ServerFlags {
  config?: string;
  data?: string;
  host?: string;
  port?: string;
  auth?: string;
  worktreeRoot?: string[];
}

export function addServerCommands(program: Command): void {
  const add = (role: ProcessRole, description: string): Command =>
    program
      .command(role)
      .description(description)
      .option('--config <file>', 'a YAML file of settings')
      .option('--data <dir>', 'where objects and all other state are kept (default: .trunkline)')
      .option('--host <host>', 'the address to listen on (default: 127.0.0.1)')
      .option(
        '--port <port>',
        role === 'worker'
          ? 'a port for /healthz, /readyz and /metrics; 0 takes a free one (default: none)'
          : 'the port to listen on; 0 takes a free one (default: 7420)',
      )
      .addOption(
        new Option('--auth <mode>', 'none lets anyone do anything (default: token)').choices(['token', 'none']),
      )
      .option('--worktree-root <dir...>', 'a directory that may hold managed worktrees; repeat it for more')
      .addHelpText('after', `\nExample:\n  trunkline ${role} --config trunkline.yaml --data /srv/trunkline`)
      .action((flags: ServerFlags) => start(role, flags));

  add('serve', 'run a gateway and a worker, and PostgreSQL and Temporal unless they have addresses');
  add('gateway', 'run only a gateway, on the services at DATABASE_URL and TEMPORAL_ADDRESS');
  add('worker', 'run only a worker, on the services at DATABASE_URL and TEMPORAL_ADDRESS');
}

/** The server's modules are loaded only here, so that client commands start quickly. */
async function start(role: ProcessRole, { config, data, host, port, auth, worktreeRoot }: ServerFlags): Promise<void> {
  const { loadSettings } = await import('../../runtime/settings/index.js');
  const flags = {
    data,
    host,
    [role === 'worker' ? 'workerPort' : 'port']: port !== undefined && /^\d+$/.test(port) ? Number(port) : port,
    auth: { mode: auth },
    worktrees: worktreeRoot && { roots: worktreeRoot },
  };
  const settings = loadSettings(flags, config);
  await (await import('../server/run.js')).runServer(role, settings);
}
