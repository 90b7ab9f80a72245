import type { Command } from 'commander';
import type { Verification } from '../../../monorepo/health/verify';
import { clientCommand, connect, print, table, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { EXIT } from '../../exit';

export function addVerifyCommand(program: Command): void {
  clientCommand(program, 'verify', 'check every object, view, ref and reflog, while pushes go on; exit 1 on a problem')
    .addHelpText('after', examples('verify'))
    .action(async (flags: ClientFlags) => {
      if (process.stderr.isTTY) console.error('Reading every object. This takes as long as git fsck would.');
      const verification = await connect(flags).post<Verification>('/verify');
      print(flags, verification, ({ problems, checked: { views, tombstones, refs } }) =>
        table(
          problems,
          { problem: ({ code }) => code, detail: ({ message }) => message },
          `No problems (views: ${views}, tombstones: ${tombstones}, other refs: ${refs}).`,
        ),
      );
      if (!verification.ok) process.exitCode = EXIT.error;
    });
}
