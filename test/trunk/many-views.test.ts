import { useServer } from '../support';
import { expectWhole } from '../support/crash';

const server = useServer();
const NAMES = Array.from({ length: 210 }, (_, index) => `p${index}`);
const everywhere = (content: string) => Object.fromEntries(NAMES.map((name) => [`${name}/file`, `${name} ${content}`]));

let parent;

beforeAll(async () => {
  parent = await server.seed('/wide', everywhere('0'));
  const headers = { Authorization: `Bearer ${server.secret()}` };
  const open = async (name: string) =>
    (await fetch(`${server.url}/wide/${name}.git/info/refs?service=git-upload-pack`, { headers })).text();
  for (let start = 0; start < NAMES.length; start += 6) await Promise.all(NAMES.slice(start, start + 6).map(open));
});

test('a change that moves hundreds of views gives each one commit, with its whole message', async () => {
  const child = await server.clone('/wide/p209');
  const before = await child.head();

  await parent.commit(everywhere('1'), 'Sweep\n\nEvery project.');
  await parent.push();

  await child.git('pull', '--ff-only');
  expect(await child.git('log', '--format=%B', `${before}..`)).toBe('Sweep\n\nEvery project.');
  expect(await child.git('show', 'HEAD:file')).toBe('p209 1');
  expect(await server.sql("SELECT FROM reflog WHERE reason = 'landed' AND path LIKE '/wide/p%'")).toHaveLength(210);
  await expectWhole(server);
});

test('a long message is not copied into hundreds of views, and stays whole where it was pushed', async () => {
  const message = `Sweep again\n\n${'word '.repeat(20_000)}end`;
  await parent.commit(everywhere('2'), message);
  await parent.push();

  const messageAt = async (path: string) => (await server.clone(path)).git('log', '-1', '--format=%B');
  expect(await messageAt('/wide/p0')).toBe('Sweep again');
  expect(await messageAt('/wide')).toBe(message);
});
