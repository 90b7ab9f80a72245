import { mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Clone, scratch, useServer, type ApiOptions, type ServerOptions } from '../support';

/** A server with a worktree root, and short ways to ask it for things. */
export function useWorktrees(options: ServerOptions = {}) {
  const root = realpathSync(scratch('root'));
  const server = useServer({ ...options, settings: { worktrees: { roots: [root] }, ...options.settings } });
  let count = 0;

  const newDirectory = () => {
    const directory = join(root, `checkout ${++count}`);
    mkdirSync(directory);
    return directory;
  };

  /** A repository under the root, with one commit. */
  const checkout = async (...initFlags: string[]) => {
    const clone = new Clone(newDirectory());
    await clone.git('init', '--quiet', '--initial-branch=main', ...initFlags);
    await clone.commit({ 'a.txt': 'a\n', 'b.txt': 'b\n', '.gitignore': '*.log\n' });
    return clone;
  };

  const tryCreate = (body: object, key?: string, as?: ApiOptions['as']) =>
    server.api('POST', '/worktrees', body, { as, headers: key ? { 'Idempotency-Key': key } : {} });

  const create = async (source: Clone | string, name = 'task', more: object = {}) => {
    const { status, body } = await tryCreate({
      name,
      ...(typeof source === 'string' ? { path: source } : { repo: source.dir }),
      ...more,
    });
    if (status !== 201) throw new Error(JSON.stringify(body));
    const post = (verb: string, request: object = {}, as?: ApiOptions['as']) =>
      server.api('POST', `/worktrees/${body.id}/${verb}`, request, { as });
    const show = async () => (await server.api('GET', `/worktrees/${body.id}`)).body;
    return Object.assign(new Clone(body.directory), { id: body.id, answer: body, post, show });
  };

  return { server, root, newDirectory, checkout, tryCreate, create };
}

export const refused = (status: number, code: string, detail = '') => ({
  status,
  body: { code, detail: expect.stringContaining(detail) },
});

export const read = (clone: Clone, name: string) => readFileSync(join(clone.dir, name), 'utf8');

export const branchesOf = (clone: Clone) => clone.lines('for-each-ref', '--format=%(refname:short)', 'refs/heads');

export async function worktreesOf(clone: Clone) {
  const lines = await clone.lines('worktree', 'list', '--porcelain');
  return lines.filter((line) => line.startsWith('worktree ')).map((line) => line.slice(9));
}

/** Every process below this one, with its command line. */
export function descendantsOf(pid: number): { pid: number; command: string }[] {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
    return children.flatMap((child) => [{ pid: child, command: commandOf(child) }, ...descendantsOf(child)]);
  } catch {
    return [];
  }
}

/** Empty once the process has ended. */
export function commandOf(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
  } catch {
    return '';
  }
}
