import { buildRepository, projectFiles } from '../load/fixtures';
import { PrebuiltPushes } from '../load/prebuilt';
import { startBaseline } from '../peers/baseline';
import type { Peer } from '../peers/peer';
import { startTrunkline, type TrunklinePeer } from '../peers/trunkline';
import type { Sizes } from '../sizes';

/** Two servers that hold the same monorepo. */
export interface Arena {
  sizes: Sizes;
  fixture: string;
  trunkline: TrunklinePeer;
  rival: Peer;
}

/** Small, since an agent on the baseline must clone all of it, and would pay for a large one at every pull. */
export function smallMonorepo(): Promise<string> {
  return buildRepository([projectFiles(64, 16)]);
}

/** Node compiles a function well only once it has run often. */
export async function warmUp({ server }: TrunklinePeer, { warmUpLandings, senders }: Sizes): Promise<void> {
  await new PrebuiltPushes(server, senders).land(warmUpLandings);
}

export async function openArena(sizes: Sizes): Promise<Arena> {
  const fixture = await smallMonorepo();
  const [trunkline, rival] = [await startTrunkline(fixture), await startBaseline(fixture)];
  // A ratio between two Trunklines needs less: against git, whatever Node is still compiling counts on one side only.
  await warmUp(trunkline, { ...sizes, warmUpLandings: 5 * sizes.warmUpLandings });
  return { sizes, fixture, trunkline, rival };
}
