import type { Command } from 'commander';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { briefTime, examples, table } from '../client/format';

export function addViewCommands(program: Command): void {
  const view = program.command('view').description("list directories' views and tombstones, or drop a tombstone");

  clientCommand(view, 'list [path]', 'list the views and tombstones at or below a directory')
    .option('--tombstones', 'list tombstones only')
    .addHelpText('after', examples('view list /services --tombstones'))
    .action(async (path: string | undefined, flags: ClientFlags & { tombstones?: true }) => {
      const items = await connect(flags).all('GET /views', { query: { path, state: flags.tombstones && 'tombstone' } });
      print(flags, { items }, () =>
        table(items, {
          path: ({ path }) => path,
          state: ({ state, reason }) => (reason ? `${state} (${reason})` : state),
          commit: ({ commit }) => commit.slice(0, 12),
          'read or buried': ({ path, at }) => (path === '/' ? undefined : briefTime(at)),
        }),
      );
    });

  clientCommand(
    view,
    'drop <path>',
    "discard a tombstone: old clones will share no history with the directory's next view",
  )
    .addHelpText('after', examples('view drop /services/old'))
    .action(async (path: string, flags: ClientFlags) => {
      const dropped = await connect(flags).call('DELETE /tombstones', { query: { path } });
      print(flags, dropped, () => `Dropped the tombstone of ${dropped.path}, which was at ${dropped.commit}.`);
    });
}
