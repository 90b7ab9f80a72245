import type { Command } from 'commander';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, table } from '../client/format';

export function addMountCommands(program: Command): void {
  const mount = program.command('mount').description('list or remove mounted repositories; a push makes one');

  clientCommand(mount, 'list', 'list the mounted repositories')
    .addHelpText('after', examples('mount list'))
    .action(async (flags: ClientFlags) => {
      const items = await connect(flags).all('GET /mounts');
      print(flags, { items }, () =>
        table(items, {
          path: ({ path }) => path,
          'default branch': ({ head }) => head,
          commit: ({ commit }) => commit.slice(0, 12),
        }),
      );
    });

  clientCommand(mount, 'remove <path>', "discard a mount's branches and tags; its files stay, as an ordinary directory")
    .addHelpText('after', examples('mount remove /third-party/zlib'))
    .action(async (path: string, flags: ClientFlags) => {
      const removed = await connect(flags).call('DELETE /mounts', { query: { path } });
      const refs = table(removed.refs, { ref: ({ ref }) => ref, id: ({ id }) => id });
      print(flags, removed, () => `${removed.path} is now an ordinary directory. These refs were discarded:\n${refs}`);
    });
}
