import { until, type Clone, type TestServer } from '../support';

export async function packOf(clone: Clone, from: string, to: string) {
  return (await clone.run(['pack-objects', '--stdout', '--revs'], { input: `${to}\n^${from}\n` })).bytes;
}

/** Every view's tip by path, read without making any. */
export async function viewTips(server: TestServer): Promise<Record<string, string>> {
  return Object.fromEntries((await server.sql('SELECT path, commit FROM views')).map((row) => [row.path, row.commit]));
}

export function untilQueued(server: TestServer, rows: number) {
  return until(async () => (await server.sql('SELECT FROM queue WHERE outcome IS NULL')).length === rows);
}

/** Queues these pushes in order while no round can begin, then lets them land. Gives their results. */
export async function landTogether<T>(server: TestServer, pushes: (() => Promise<T>)[]) {
  server.failpoints.arm('claim.before', 'hold');
  const started: Promise<T>[] = [];
  for (const push of pushes) await untilQueued(server, started.push(push()));
  server.failpoints.release('claim.before');
  return Promise.all(started);
}

export async function fsckRoot(server: TestServer) {
  await (await server.clone('/', 'admin', '--bare')).git('fsck', '--strict');
}

/** Commits that each change `counter`, made by one process. Gives their ids, oldest first. */
export async function manyCommits(clone: Clone, count: number) {
  const parent = await clone.tryGit('rev-parse', '--verify', 'HEAD');
  const now = Math.floor(Date.now() / 1000);
  const data = (text: string) => `data ${text.length}\n${text}\n`;
  const commits = Array.from({ length: count }, (_, index) => [
    `commit refs/heads/main\ncommitter Test Author <author@example.com> ${now + index} +0000\n`,
    data(`Step ${index}`),
    index === 0 && parent.ok ? `from ${parent.stdout}` : '',
    `M 644 inline counter\n${data(`${index} after ${parent.stdout}`)}`,
  ]);
  await clone.run(['fast-import', '--quiet'], { input: commits.flat().join('') });
  await clone.git('reset', '--hard', '--quiet');
  return clone.lines('rev-list', '--reverse', `--max-count=${count}`, 'HEAD');
}
