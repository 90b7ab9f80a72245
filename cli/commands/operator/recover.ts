import type { Command } from 'commander';
import type { Reaped } from '../../../monorepo/upkeep/reap';
import { clientCommand, connect, fields, print, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';

export function addRecoverCommand(program: Command): void {
  clientCommand(program, 'recover', 'settle at once whatever a crash left unfinished, as the reap schedule would')
    .addHelpText('after', examples('recover'))
    .action(async (flags: ClientFlags) =>
      print(flags, await connect(flags).post<Reaped>('/recover'), ({ tookOver, resumed, expired, stuck }) =>
        fields({
          'Dead rounds taken over': Number(tookOver),
          'Unfinished operations that now have a workflow': resumed,
          'Operations ended at their deadline': expired,
          'Stuck holder of the write lock':
            stuck &&
            `"${stuck.process}", backend ${stuck.pid}, ${stuck.ended ? 'ended by the watchdog' : 'left alone'}`,
        }),
      ),
    );
}
