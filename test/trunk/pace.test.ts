import { setImmediate as settle } from 'node:timers/promises';
import { Pace } from '../../runtime/pace';

const NEVER_MS = 3_600_000;

function line(pace: Pace, names: string[]) {
  const begun: string[] = [];
  const callers = Object.fromEntries(names.map((name) => [name, new AbortController()]));
  const turns = names.map((name) => pace.turn(callers[name].signal).then(() => begun.push(name)));
  const end = (name: string) => settle(callers[name].abort());
  return { begun, turns, end };
}

test('turns go in order of arrival, and a caller that leaves the line frees none', async () => {
  const { begun, end } = line(new Pace(2, NEVER_MS), ['a', 'b', 'c', 'd', 'e']);

  await end('c');
  expect(begun).toEqual(['a', 'b', 'c']);
  await end('b');
  expect(begun).toEqual(['a', 'b', 'c', 'd']);
  await end('a');
  expect(begun).toEqual(['a', 'b', 'c', 'd', 'e']);
});

test('a workflow that is already running holds newcomers back', async () => {
  const pace = new Pace(1, NEVER_MS);
  const { begun, end } = line(pace, ['a', 'b']);
  const running = new AbortController();
  pace.count(running.signal);

  await end('a');
  expect(begun).toEqual(['a']);
  await settle(running.abort());
  expect(begun).toEqual(['a', 'b']);
});

test('turns that never end lapse, so a stuck queue keeps nobody out', async () => {
  const { begun, turns } = line(new Pace(1, 1), ['a', 'b', 'c']);

  await Promise.all(turns);

  expect(begun).toEqual(['a', 'b', 'c']);
});
