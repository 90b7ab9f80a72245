import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { failedCheck, passed, type Check } from '../../../core/health';
import { UserError } from '../../../core/user-error';
import { clientCommand, connect, print, table, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { DEFAULT_DATA_DIR } from '../../data-dir';
import { EXIT, RefusedError } from '../../exit';

interface DoctorFlags extends ClientFlags {
  config?: string;
}

export function addDoctorCommand(program: Command): void {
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
    const { version, checks } = await api.get<{ version: string; checks: Check[] }>('/diagnosis');
    return [passed('server', `Trunkline ${version} at ${api.location.url}`), ...checks];
  } catch (error) {
    if (error instanceof RefusedError || !(error instanceof UserError)) throw error;
    const { TRUNKLINE_CONFIG, TRUNKLINE_DATA } = process.env;
    const runsHere = flags.config ?? flags.data ?? TRUNKLINE_CONFIG ?? TRUNKLINE_DATA ?? existsSync(DEFAULT_DATA_DIR);
    if (!runsHere)
      return [failedCheck('server', error.message, 'On its machine, run: trunkline doctor --config FILE --data DIR')];
    const { checkStart } = await import('../../server/preflight.js');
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
