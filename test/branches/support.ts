import { setPolicy } from '../proposals/support';
import type { Clone, Files, TestServer } from '../support';

export const RELEASE = 'release/1.0';
export const BRANCHES_ON = { branches: { protected: ['release/*'] } };

export const pushBranch = (clone: Clone, name: string, ...flags: string[]) =>
  clone.tryPush(`HEAD:refs/heads/${name}`, ...flags);

/** Pushes HEAD to refs/for/ a branch. Never throws. `id` is the proposal's. */
export async function proposeTo(clone: Clone, name: string, ...options: string[]) {
  const result = await clone.tryPush(`HEAD:refs/for/${name}`, ...options.map((option) => `--push-option=${option}`));
  return { ...result, id: Number(/remote: proposal (\d+)/.exec(result.stderr)?.[1]), head: await clone.head() };
}

/** Makes a directory, cuts the release there, sets its policy, and gives `dev`'s clone. */
export async function released(server: TestServer, path: string, policy = {}, files: Files = { first: 'first' }) {
  const clone = await server.seed(path, files, 'dev');
  await setPolicy(server, path, { ...BRANCHES_ON, ...policy });
  await clone.git('push', server.gitUrl(path), `HEAD:refs/heads/${RELEASE}`);
  return clone;
}

/** What stock git is shown of a directory's branches and tags, by the end of each name. */
export async function refsAt(clone: Clone) {
  const lines = await clone.lines('ls-remote', '--heads', '--tags', '--refs', 'origin');
  return Object.fromEntries(lines.map((line) => [line.replace(/.*?refs\/\w+\//, ''), line.slice(0, 40)]));
}

export async function filesOn(clone: Clone, name: string) {
  await clone.git('fetch', '--quiet', 'origin', name);
  return clone.lines('ls-tree', '-r', '--name-only', 'FETCH_HEAD');
}
