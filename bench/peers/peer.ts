import { run, scratch } from '../support';

/** A Git server that holds one monorepo. */
export interface Peer {
  name: string;
  pid: number;
  rootUrl: string;
  /** What an agent clones to work on a directory, and where that directory is in its clone. */
  workplace(path: string): { url: string; within: string };
  /** Where `main` stood before any agent's change. */
  base: string;
}

/** Every change that an agent makes is one line that no other change has. */
export const MARK = 'change';

export async function tipAt(url: string): Promise<string> {
  return (await run('git', ['ls-remote', url, 'refs/heads/main'])).slice(0, 40);
}

/** A server on which everyone clones the whole repository, and pushes to its one `main`. */
export async function plainPeer(name: string, pid: number, url: string, fixture: string): Promise<Peer> {
  await run('git', ['push', '--quiet', url, 'main'], { cwd: fixture });
  return { name, pid, rootUrl: url, workplace: (path) => ({ url, within: `.${path}` }), base: await tipAt(url) };
}

/** How many times the history of a clone makes each change, by stock git's account. */
export async function timesMade(cwd: string, base: string): Promise<Map<string, number>> {
  const flags = ['--first-parent', '--patch', '--unified=0', '--format='];
  const log = await run('git', ['log', ...flags, `${base}..main`], { cwd });
  const times = new Map<string, number>();
  for (const [, mark = ''] of log.matchAll(new RegExp(`^\\+(${MARK} .*)$`, 'gm')))
    times.set(mark, (times.get(mark) ?? 0) + 1);
  return times;
}

/** Throws unless a fresh clone of the whole monorepo shows each of these changes being made exactly once. */
export async function checkLanded({ name, rootUrl, base }: Peer, marks: string[]): Promise<void> {
  const cwd = scratch('check');
  await run('git', ['clone', '--quiet', '--bare', rootUrl, cwd]);
  const times = await timesMade(cwd, base);
  const wrong = marks.filter((mark) => times.get(mark) !== 1);
  if (wrong.length > 0) {
    throw new Error(`${name} accepted ${wrong.length} changes that are not in its history once, such as "${wrong[0]}"`);
  }
}
