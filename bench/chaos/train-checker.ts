// The judge of a chaos run's trains. It knows what stock git shows and what the check itself noted, and nothing of the server.
import { run } from '../support/run';
import type { Push, Sighting } from './checker';

export interface TrainEvidence {
  /** The directories that the check governs. */
  footprint: readonly string[];
  /** The root's commit when the check was first required. */
  since: string;
  /** For each time that the check's command passed, the footprint's trees with spaces between them. */
  passes: string[];
  /** How the name of a push starts if it breaks the check. */
  badPrefix: string;
}

export interface TrainFindings {
  problems: { kind: 'untested' | 'half a batch' | 'failed wrongly'; detail: string }[];
  /** How many changes landed, by whether they were tested alone or in a batch. */
  landed: Record<string, number>;
}

interface Landing {
  commit: string;
  /** For all but the last of a batch, its `Mono-Tested-With` trailer. */
  batch: string;
}

/** Holds the history in a clone of the root against the check's own notes. */
export async function checkTrains(
  { footprint, since, passes, badPrefix }: TrainEvidence,
  { pushes, sightings }: { pushes: Push[]; sightings: Sighting[] },
  cwd: string,
): Promise<TrainFindings> {
  const problems: TrainFindings['problems'] = [];
  const landed = { alone: 0, 'in a batch': 0 };
  const names = footprint.map((directory) => directory.slice(1));
  const seen = new Set(sightings.map(({ tip }) => tip));
  const landings = await landingsOf(cwd, since, names);

  for (const [index, { commit, batch }] of landings.entries()) {
    landed[batch || landings[index - 1]?.batch ? 'in a batch' : 'alone']++;
    if (!batch) {
      const trees = await run('git', ['rev-parse', ...names.map((name) => `${commit}:${name}`)], { cwd });
      if (passes.includes(trees.replaceAll('\n', ' '))) continue;
      problems.push({ kind: 'untested', detail: `the check never passed on ${commit}` });
      continue;
    }
    const next = landings[index + 1];
    const parentOfNext = next && (await run('git', ['rev-parse', `${next.commit}^`], { cwd }));
    if (parentOfNext !== commit || ![batch, ''].includes(next?.batch ?? '')) {
      problems.push({ kind: 'half a batch', detail: `the rest of its batch does not follow ${commit}` });
    } else if (seen.has(commit)) {
      problems.push({
        kind: 'half a batch',
        detail: `${commit} was once the root's tip, without the rest of its batch`,
      });
    }
  }

  for (const { name, code } of pushes) {
    if (!code?.startsWith('CHECK_') || name.startsWith(badPrefix)) continue;
    problems.push({ kind: 'failed wrongly', detail: `${name} is sound, and was refused (${code})` });
  }
  return { problems, landed };
}

/** The first-parent steps that changed these directories, oldest first. */
async function landingsOf(cwd: string, since: string, names: string[]): Promise<Landing[]> {
  const format = '--format=%H %(trailers:key=Mono-Tested-With,valueonly,separator=%x2C)';
  const log = await run('git', ['log', '--first-parent', '--reverse', format, `${since}..`, '--', ...names], { cwd });
  const lines = log.split('\n').filter(Boolean);
  return lines.map((line) => ({ commit: line.slice(0, 40), batch: line.slice(41) }));
}
