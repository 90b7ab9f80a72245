import { settingsSchema } from '../../runtime/settings/schema';
import { TRIALS } from '../load/limits';
import { timeMs } from '../measure/samples';
import { peakMemory } from '../measure/usage';
import { rounded, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { scoped, Trunkline } from '../support';

/** Each limit gets a new server, so that its peak is its own. `verify` and `gc` then read all that was stored. */
export async function memoryAtLimits({ limits: smaller }: Sizes): Promise<Result> {
  const { limits } = settingsSchema.parse({ limits: smaller });
  const figures: Figure[] = [];
  for (const [name, trial] of Object.entries(TRIALS)) {
    await scoped(async () => {
      const server = new Trunkline({ settings: { limits: smaller } });
      const serve = await server.start('serve');
      const idle = peakMemory(serve.pid);
      const tookMs = await timeMs(() => trial(server, limits));
      const { ok } = await server.api<{ ok: boolean }>('POST', '/verify');
      if (!ok) throw new Error(`verify failed after ${name}`);
      await server.api('POST', '/gc');
      const peak = peakMemory(serve.pid);
      const stopMs = await timeMs(() => serve.stop());
      figures.push({
        measure: `the server process's peak memory: ${name}`,
        measured: `took ${rounded(tookMs / 1000)} s, and SIGTERM ${rounded(stopMs / 1000)} s`,
        against: `${rounded(idle)} MiB at the start`,
        value: peak,
        unit: ' MiB',
        target: ['under', 500],
      });
    });
  }
  return { figures, samples: {} };
}
