import { noProtectedBranch } from '../../core/branches';
import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { severalBases, tooManyProposed, unrelated } from '../../core/proposals/rules';
import type { Lineage } from '../../core/queue';
import { isRefusal, type Refusal } from '../../core/refusal';
import { findProtected } from '../../db/branches';
import { findLanded, readLine, type Landed, type Line } from '../../db/proposals/lineage';
import { readBrief } from '../../git/commit';
import { MissingObjectError } from '../../git/object';
import type { Monorepo } from '../monorepo';
import { missingObject } from '../push/survey';
import { openView } from '../views/open';

type Found = Pick<Lineage, 'commits' | 'base'>;

/** Finds the commits that main, or a protected branch, lacks. Commits that landed as a squash count as landed, so they do not land twice. */
export async function traceLineage(
  repo: Monorepo,
  path: RepoPath,
  head: Oid,
  branch?: string | null,
): Promise<Lineage | Refusal> {
  const line = await (branch ? lineOfBranch(repo, path, branch) : lineOfMain(repo, path));
  if (isRefusal(line)) return line;
  try {
    const tracer = new Tracer(repo, path, line);
    const found = (branch ? undefined : await tracer.straight(head)) ?? (await tracer.byGit(head));
    if (isRefusal(found)) return found;
    const limit = repo.settings.limits.proposalCommits;
    if (found.commits.length > limit) return tooManyProposed(path, limit);
    return { ...found, tree: line.tree ?? undefined, anchor: line.anchor };
  } catch (error) {
    if (error instanceof MissingObjectError) return missingObject(error.message);
    throw error;
  }
}

async function lineOfMain(repo: Monorepo, path: RepoPath): Promise<Line> {
  const line = await readLine(repo.db, path);
  return !line.commit && (await openView(repo, path)) ? readLine(repo.db, path) : line;
}

/** Nothing is squashed there, so git alone tells what it has. With `last` at 0, no step of main's reflog counts. */
async function lineOfBranch({ db, store }: Monorepo, path: RepoPath, name: string): Promise<Line | Refusal> {
  const [branch] = await findProtected(db, path, [name]);
  if (!branch) return noProtectedBranch(path, name);
  const { id, commit } = branch;
  return { commit, tree: (await readBrief(store, commit)).tree, anchor: id, last: 0, cut: 0 };
}

class Tracer {
  constructor(
    private readonly repo: Monorepo,
    private readonly path: RepoPath,
    private readonly line: Line,
  ) {}

  /** The usual case, with no process: a plain run of commits on something that landed since the anchor. */
  async straight(head: Oid): Promise<Found | undefined> {
    const { store, settings } = this.repo;
    const walked: Oid[] = [];
    for (
      let id: Oid | undefined = head, stride = 2;
      id && walked.length <= settings.limits.proposalCommits;
      stride *= 4
    ) {
      const start = walked.length;
      while (id && walked.length < start + stride) {
        walked.push(id);
        const parents: Oid[] = (await readBrief(store, id)).parents;
        id = parents.length === 1 ? parents[0] : undefined;
      }
      const landed = await this.landed(walked.slice(start), this.line.anchor);
      const index = walked.findIndex((commit) => landed.has(commit));
      if (index >= 0) return { commits: walked.slice(0, index).reverse(), base: walked[index] };
    }
    return undefined;
  }

  async byGit(head: Oid): Promise<Found | Refusal> {
    const { store, settings } = this.repo;
    const { proposalCommits, pushCommits } = settings.limits;
    const tip = this.line.commit;
    const most = proposalCommits + pushCommits + 1;
    const listing = await store.tryGit([
      'rev-list',
      `--max-count=${most}`,
      '--topo-order',
      head,
      ...(tip ? [`^${tip}`] : []),
    ]);
    if (listing.exitCode !== 0) return missingObject('an ancestor is missing');
    const listed = idsIn(listing.stdout).reverse();
    if (listed.length === most) return tooManyProposed(this.path, proposalCommits);
    if (!tip) return { commits: listed };

    const squashed = await this.landed(listed, this.line.cut);
    const commits = listed.filter((commit) => !squashed.has(commit));
    if (commits.length === 0) return { commits, base: head };
    const found = idsIn((await store.tryGit(['merge-base', '--all', head, tip, ...squashed.keys()])).stdout);
    const bases: Oid[] = [];
    for (const base of found) {
      if (bases.length < 2 && !(await this.isSquashedInto(squashed.get(base), found))) bases.push(base);
    }
    if (bases.length === 0) return unrelated(this.path);
    return bases.length === 1 ? { commits, base: bases[0] } : severalBases(this.path);
  }

  /** Whether one of these commits descends from the squash that this one went into. */
  private async isSquashedInto(original: Landed | undefined, commits: Oid[]): Promise<boolean> {
    if (!original) return false;
    for (const commit of commits.filter((other) => other !== original.commit)) {
      const { exitCode } = await this.repo.store.tryGit(['merge-base', '--is-ancestor', original.via, commit]);
      if (exitCode === 0) return true;
    }
    return false;
  }

  private async landed(commits: Oid[], from: number): Promise<Map<Oid, Landed>> {
    const { path, line } = this;
    const wanted = commits.map((commit) => ({ path, commit, from }));
    const found = line.commit ? await findLanded(this.repo.db, wanted) : [];
    return new Map(found.filter(({ step }) => step <= line.last).map((landed) => [landed.commit, landed]));
  }
}

function idsIn(output: Buffer): Oid[] {
  return output.toString().split('\n').filter(Boolean);
}
