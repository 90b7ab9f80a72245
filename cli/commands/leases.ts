import type { Command } from 'commander';
import type { Item } from '../../client';
import { clientCommand, connect, connectFor, print, wholeNumber, type ClientFlags } from '../client/command';
import { briefTime, examples, table } from '../client/format';

const DEFAULT_TTL_SECONDS = 900;

interface LeaseFlags extends ClientFlags {
  ttl: number;
  exclusive?: true;
  reason?: string;
}

export function addLeaseCommands(program: Command): void {
  const lease = program
    .command('lease')
    .description('claim a file or directory for a time')
    .addHelpText('after', examples('lease take /services/api --exclusive', 'lease list'));

  clientCommand(lease, 'take <path>', 'warn others off a path of the monorepo, or keep them out')
    .option('--exclusive', 'let nobody else land there')
    .option('--ttl <seconds>', 'how long it lasts', wholeNumber, DEFAULT_TTL_SECONDS)
    .option('--reason <text>', 'what others are told')
    .addHelpText('after', examples('lease take /services/api/schema.sql --exclusive --ttl 600'))
    .action(async (scope: string, flags: LeaseFlags) => {
      const mode = flags.exclusive ? 'exclusive' : 'soft';
      const body = { scope, mode, ttlSeconds: flags.ttl, reason: flags.reason } as const;
      print(flags, await connectFor(scope, flags).call('POST /leases', { body }), describe);
    });
  clientCommand(lease, 'renew', 'give a lease more time; it keeps its fencing token')
    .argument('<id>', "the lease's number", wholeNumber)
    .option('--ttl <seconds>', 'how long it lasts from now', wholeNumber, DEFAULT_TTL_SECONDS)
    .addHelpText('after', examples('lease renew 7 --ttl 600'))
    .action(async (id: number, flags: LeaseFlags) => {
      const request = { params: { id }, body: { ttlSeconds: flags.ttl } };
      print(flags, await connect(flags).call('POST /leases/:id/renew', request), describe);
    });
  clientCommand(lease, 'release', 'end a lease now')
    .argument('<id>', "the lease's number", wholeNumber)
    .addHelpText('after', examples('lease release 7'))
    .action(async (id: number, flags: ClientFlags) => {
      print(flags, await connect(flags).call('DELETE /leases/:id', { params: { id } }), () => `Released lease ${id}.`);
    });
  clientCommand(lease, 'list [path]', 'list the live leases at, above and below a path')
    .addHelpText('after', examples('lease list /services'))
    .action(async (path: string | undefined, flags: ClientFlags) => {
      const items = await connectFor(path, flags).all('GET /leases', { query: { path } });
      print(flags, { items }, () =>
        table(items, {
          id: (item) => item.id,
          mode: (item) => item.mode,
          holder: (item) => item.holder,
          until: (item) => briefTime(item.expiresAt),
          scope: (item) => item.scope,
          reason: (item) => item.reason,
        }),
      );
    });
}

function describe({ id, mode, scope, expiresAt, fencingToken }: Item<'GET /leases'>): string {
  const held = `Lease ${id} on ${scope} is yours until ${briefTime(expiresAt)}.`;
  return mode === 'soft' ? held : `${held}\nTo land there, show its token: git push -o fence=${fencingToken}`;
}
