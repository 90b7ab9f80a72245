import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { failedCheck, passed, type Check } from '../../core/health';
import { RefusedError } from '../../core/refusal';
import { EXIT } from '../../core/refusal-codes';
import { UserError } from '../../core/user-error';
import { clientCommand, connect, print, type ClientFlags } from '../client/command';
import { examples, fields, table } from '../client/format';
import { DEFAULT_DATA_DIR } from '../data-dir';

type DoctorFlags = ClientFlags & { config?: string };

export function addHealthCommands(program: Command): void {
  clientCommand(program, 'verify', 'check every object, view, ref and reflog, while pushes go on; exit 1 on a problem')
    .addHelpText('after', examples('verify'))
    .action(async (flags: ClientFlags) => {
      if (process.stderr.isTTY) console.error('Reading every object. This takes as long as git fsck would.');
      const verification = await connect(flags).call('POST /verify');
      print(flags, verification, ({ problems, checked: { views, tombstones, refs } }) =>
        table(
          problems,
          { problem: ({ code }) => code, detail: ({ message }) => message },
          `No problems (views: ${views}, tombstones: ${tombstones}, other refs: ${refs}).`,
        ),
      );
      if (!verification.ok) process.exitCode = EXIT.error;
    });

  clientCommand(program, 'recover', 'settle at once whatever a crash left unfinished, as the reap schedule would')
    .addHelpText('after', examples('recover'))
    .action(async (flags: ClientFlags) =>
      print(flags, await connect(flags).call('POST /recover'), ({ tookOver, resumed, expired, stuck }) =>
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

  clientCommand(
    program,
    'doctor',
    'say what keeps pushes from landing or, if the server is down, from starting; exit 1 if anything does',
  )
    .option('--config <file>', "the server's settings, to check if it is down")
    .addHelpText('after', examples('doctor', 'doctor --config trunkline.yaml --data /srv/trunkline'))
    .action(async (flags: DoctorFlags) => {
      const checks = await examine(flags);
      const ok = checks.every((check) => check.ok);
      print(flags, { ok, checks }, () => describe(checks));
      if (!ok) process.exitCode = EXIT.error;
    });
}

async function examine(flags: DoctorFlags): Promise<Check[]> {
  try {
    const api = connect(flags);
    const { version, checks } = await api.call('GET /diagnosis');
    return [passed('server', `Trunkline ${version} at ${api.location.url}`), ...checks];
  } catch (error) {
    if (error instanceof RefusedError || !(error instanceof UserError)) throw error;
    const { TRUNKLINE_CONFIG, TRUNKLINE_DATA } = process.env;
    const runsHere = flags.config ?? flags.data ?? TRUNKLINE_CONFIG ?? TRUNKLINE_DATA ?? existsSync(DEFAULT_DATA_DIR);
    if (!runsHere)
      return [failedCheck('server', error.message, 'On its machine, run: trunkline doctor --config FILE --data DIR')];
    const { checkStart } = await import('../server/preflight.js');
    return [
      failedCheck('server', error.message, 'Start it, once the rest is ok: trunkline serve'),
      ...(await checkStart(flags)),
    ];
  }
}

function describe(checks: Check[]): string {
  const listing = table(checks, {
    check: ({ name }) => name,
    state: ({ ok }) => (ok ? 'ok' : 'PROBLEM'),
    detail: ({ detail }) => detail,
  });
  const advice = checks.flatMap(({ name, hint }) => (hint ? [`${name}: ${hint}`] : []));
  return advice.length === 0 ? listing : [listing, '', ...advice].join('\n');
}
