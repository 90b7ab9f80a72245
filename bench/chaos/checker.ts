// The judge of a chaos run. It knows only what the agents were told and what stock git shows, and nothing of the server.
import { existsSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { run, tryRun } from '../support/run';

/** What is moved and imported below this directory has a judge of its own. */
export const APART = '/apart';

export type Outcome = 'acknowledged' | 'refused' | 'unknown';

export interface Push {
  name: string;
  ref: string;
  /** Contents by path from the root. No other push touches these files. */
  files: Record<string, string>;
  outcome: Outcome;
  code?: string;
  /** The name of the push that it is stacked on. */
  after?: string;
  startedAt: number;
  endedAt: number;
}

/** A tip that a fetch of the directory once gave. */
export interface Sighting {
  directory: string;
  tip: string;
}

export interface Evidence {
  pushes: Push[];
  sightings: Sighting[];
  /** By directory; `/` among them. */
  urls: Record<string, string>;
}

export interface Problem {
  kind:
    'lost' | 'twice' | 'torn' | 'refused but landed' | 'stray' | 'out of order' | 'rewound' | 'diverged' | 'damaged';
  detail: string;
}

export interface Findings {
  problems: Problem[];
  /** The pushes that are in the root's history, oldest first. */
  landed: Push[];
  /** Where the root's clone is. */
  root: string;
}

/** One first-parent step, and the paths from the root that it changed. */
interface Step {
  commit: string;
  paths: string[];
}

/** Clones every directory below `home`, and holds each history against what the agents were told. */
export async function check({ pushes, sightings, urls }: Evidence, home: string): Promise<Findings> {
  const cloneOf = (directory: string): string => join(home, encodeURIComponent(directory));
  const findings: Findings = { problems: [], landed: [], root: cloneOf('/') };
  for (const [directory, url] of Object.entries(urls).sort(([a], [b]) => a.length - b.length)) {
    const cwd = cloneOf(directory);
    const report = (kind: Problem['kind'], what: string): void =>
      void findings.problems.push({ kind, detail: `${directory}: ${what}` });
    const cloned = await tryRun('git', ['clone', '--quiet', '--branch=main', url, cwd]);
    const sound = cloned.ok ? await tryRun('git', ['fsck', '--strict'], { cwd }) : cloned;
    if (!sound.ok) {
      report('damaged', sound.stderr.trim());
      continue;
    }
    const landed = judgeHistory(pushes, await stepsOf(cwd, directory), { directory, cwd, report });
    if (directory === '/') findings.landed = landed;

    const history = new Set((await run('git', ['rev-list', '--first-parent', 'HEAD'], { cwd })).split('\n'));
    for (const tip of new Set(sightings.filter((seen) => seen.directory === directory).map(({ tip }) => tip))) {
      if (!history.has(tip)) report('rewound', `${tip} was once its tip, and is not in its history`);
    }
    const inRoot = await tryRun('git', ['-C', cloneOf('/'), 'rev-parse', `HEAD:${directory.slice(1)}`]);
    if (inRoot.stdout.trim() !== (await run('git', ['rev-parse', 'HEAD:'], { cwd }))) {
      report('diverged', 'its tree is not the one that the root has there');
    }
  }
  return findings;
}

export interface BranchEvidence {
  url: string;
  directory: string;
  branch: string;
  /** The commit that it began at. */
  since: string;
  pushes: Push[];
}

/** Clones one branch into `cwd`, and holds its history to the same promises as main's. */
export async function checkBranch(
  { url, directory, branch, since, pushes }: BranchEvidence,
  cwd: string,
): Promise<Problem[]> {
  const problems: Problem[] = [];
  const report: View['report'] = (kind, what) =>
    void problems.push({ kind, detail: `${branch} of ${directory}: ${what}` });
  const cloned = await tryRun('git', ['clone', '--quiet', `--branch=${branch}`, url, cwd]);
  if (cloned.ok) judgeHistory(pushes, await stepsOf(cwd, directory, `${since}..HEAD`), { directory, cwd, report });
  else report('damaged', cloned.stderr.trim());
  return problems;
}

async function stepsOf(cwd: string, directory: string, range = 'HEAD'): Promise<Step[]> {
  const flags = ['--first-parent', '--reverse', '--diff-merges=first-parent', '--no-renames', '--name-only'];
  const log = await run('git', ['log', ...flags, '--format=%x00%H', range], { cwd });
  const [, ...entries] = log.split('\0').map((entry) => entry.split('\n').filter(Boolean));
  return entries.map(([commit = '', ...names]) => ({
    commit,
    paths: names.map((name) => posix.join(directory, name)),
  }));
}

interface View {
  directory: string;
  cwd: string;
  report(kind: Problem['kind'], what: string): void;
}

/** Gives the pushes that the steps landed, oldest first. */
function judgeHistory(pushes: Push[], steps: Step[], view: View): Push[] {
  const owners = new Map(pushes.flatMap((push) => Object.keys(push.files).map((path) => [path, push] as const)));
  const landings = new Map<Push, number>();
  for (const [n, { commit, paths }] of steps.entries()) {
    if (paths.length > 0 && paths.every((path) => path.startsWith(`${APART}/`))) continue;
    const touched = new Set(paths.map((path) => owners.get(path)));
    // A second landing of the same files would show as a step that changes nothing. The first may be an empty start.
    if (touched.has(undefined) || touched.size > 1 || (touched.size === 0 && n > 0)) {
      view.report('stray', `${commit} is not the landing of one push: it changes ${paths.join(', ') || 'nothing'}`);
    }
    for (const push of touched) if (push) landings.set(push, (landings.get(push) ?? 0) + 1);
  }
  for (const push of pushes) judgePush(push, landings.get(push) ?? 0, view);

  let latestStart = 0;
  const earlier = new Set<string>();
  for (const { name, outcome, after, startedAt, endedAt } of landings.keys()) {
    if (after && !earlier.has(after)) view.report('out of order', `${name} did not wait for ${after}, below it`);
    earlier.add(name);
    if (outcome === 'acknowledged' && endedAt < latestStart) {
      view.report('out of order', `${name} comes after a push that began once it was acknowledged`);
    }
    latestStart = Math.max(latestStart, startedAt);
  }
  return [...landings.keys()];
}

function judgePush({ name, files, outcome, code }: Push, steps: number, view: View): void {
  const here = Object.entries(files).filter(([path]) => path.startsWith(posix.join(view.directory, '/')));
  if (here.length === 0) return;
  const present = here.filter(([path, content]) => {
    const file = join(view.cwd, posix.relative(view.directory, path));
    return existsSync(file) && readFileSync(file, 'utf8') === content;
  });
  if (outcome === 'refused' && steps > 0) view.report('refused but landed', `${name} was refused (${code})`);
  else if (outcome === 'acknowledged' && present.length === 0) view.report('lost', `${name} was acknowledged`);
  else if (steps > 0 && present.length < here.length) view.report('torn', `${name} lacks some of its files`);
  else if (steps > 1) view.report('twice', `${steps} commits change the files of ${name}`);
}
