export interface Window {
  /** Agents start together, so the first moments are not counted. */
  rampMs: number;
  countedMs: number;
}

const MIB = 1024 ** 2;

export const FULL = {
  warmUpLandings: 384,
  /** How many prebuilt pushes are under way at once. */
  senders: 64,
  rounds: 3,
  window: (agents: number): Window => ({ rampMs: 400 + 40 * agents, countedMs: Math.min(1500 + 250 * agents, 8000) }),
  lonePushes: 100,
  clones: 20,
  searches: 15,
  worktrees: 15,
  /** The smaller of the two monorepos; the larger has ten times the views. Each view has a hundred files. */
  views: 100,
  landings: 10_000,
  deepCommits: 100_000,
  importedCommits: 50_000,
  packBytes: 1024 * MIB,
  kills: 3,
  purge: { commits: 50_000, landings: 1000 },
  /** `errands` is the fewest times that a bystander pushes, fetches and merges, both before a stall and during it. */
  stall: { errands: 10, sharers: 990, views: 1000, blocked: 1000 },
  crowd: { lastsMs: 20_000, packBytes: 60_000_000, clones: 30, pushes: 400 },
  /** The limits that differ from their defaults in the `memory` row. */
  limits: {} as Record<string, number>,
  trainChanges: 32,
  checkSeconds: 5,
  loneChanges: 9,
  branches: 1000,
  waitingProposals: 1000,
  /** Whether the rows about trains also time a loop of `attest run`, which takes minutes. */
  attestLoop: true,
  endedProposals: 100_000,
  diff: { files: 1000, lines: 50_000 },
  directoryEntries: 10_000,
};

export type Sizes = typeof FULL;

/** Only for checking that the benchmark works. */
export const QUICK: Sizes = {
  warmUpLandings: 0,
  senders: 4,
  rounds: 1,
  window: (agents) => ({ rampMs: 0, countedMs: 500 + 60 * agents }),
  lonePushes: 5,
  clones: 2,
  searches: 2,
  worktrees: 2,
  views: 2,
  landings: 100,
  deepCommits: 2000,
  importedCommits: 500,
  packBytes: 16 * MIB,
  kills: 1,
  purge: { commits: 500, landings: 20 },
  stall: { errands: 2, sharers: 10, views: 20, blocked: 12 },
  crowd: { lastsMs: 2000, packBytes: 12_000_000, clones: 3, pushes: 10 },
  limits: {
    pushCommits: 3,
    proposalCommits: 3,
    tokenRequests: 10,
    changedFiles: 2500,
    treeBytes: MIB / 8,
    bodyBytes: MIB,
    objectBytes: 2 * MIB,
    packBytes: 16 * MIB,
  },
  trainChanges: 8,
  checkSeconds: 0.5,
  loneChanges: 2,
  branches: 20,
  waitingProposals: 20,
  attestLoop: true,
  endedProposals: 2000,
  diff: { files: 50, lines: 2000 },
  directoryEntries: 1500,
};
