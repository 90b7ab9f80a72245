import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { paceArrivals } from '../../gateway/turns';
import { checkTurns } from '../../monorepo/health/turns';
import { onBehalfOf } from '../../runtime/caller';
import { NoTurn, Turns, type TurnOptions, type TurnRules } from '../../runtime/turns';
import { until } from '../support';

/** Callers are named by their token and a number, as in `a1`. */
function line(rules: Omit<TurnRules, 'name'>) {
  const turns = new Turns({ name: 'chores', ...rules });
  const ends = new Map<string, () => void>();
  const take = async (name: string, options?: TurnOptions) =>
    void ends.set(name, await onBehalfOf({ token: name[0], work: name }, () => turns.take(options)));
  return {
    turns,
    take,
    begun: () => [...ends.keys()],
    ask: (...names: string[]) => settle(names.forEach((name) => void take(name))),
    end: (name: string) => settle(ends.get(name)()),
  };
}

test("tokens take turns, and one token's go in order of arrival", async () => {
  const { ask, end, begun } = line({ atOnce: 1 });
  await ask('a1', 'a2', 'a3', 'b1', 'b2', 'c1');

  for (let index = 0; index < 5; index++) await end(begun()[index]);

  expect(begun()).toEqual(['a1', 'b1', 'c1', 'a2', 'b2', 'a3']);
});

test('the next turn goes to the token that holds the least', async () => {
  const { ask, end, begun } = line({ atOnce: 3 });
  await ask('a1', 'a2', 'b1', 'a3', 'b2');

  await end('b1');

  expect(begun()).toEqual(['a1', 'a2', 'b1', 'b2']);
});

test.each([
  ['keeps to an eighth of the room after a newcomer', 60_000, 80, 0, 2],
  ['has all the room again once that is long ago', 0, 80, 0, 16],
  ['has all the room if its line is short', 60_000, 40, 0, 16],
  ['keeps to an eighth if its line is long one step earlier', 60_000, 40, 40, 2],
])('a token with many turns waiting %s', async (_, courtesyMs, asked, askedEarlier, held) => {
  const [earlier, { turns, ask, end }] = [line({ atOnce: 1 }), line({ atOnce: 16, courtesyMs })];
  const many = (length: number) => Array.from({ length }, (_, index) => `a${index}`);
  turns.follow(earlier.turns);
  await earlier.ask(...many(askedEarlier));
  await ask(...many(asked), 'b1');

  for (const name of ['a0', 'b1', ...many(16).slice(1)]) await end(name);

  expect(turns.shares().map((share) => [share.token, share.held.length])).toEqual([['a', held]]);
});

test("a burst of one client's requests does not go ahead of another's, and all begin though none ends", async () => {
  const [pace, begun] = [paceArrivals(), []];
  const arrive = (secret: string) => pace({ get: () => secret } as never, () => new Promise(() => begun.push(secret)));

  for (const secret of [...Array(40).fill('crowd'), 'other']) void arrive(secret);

  await until(() => begun.length === 41);
  expect(begun.indexOf('other')).toBe(8);
});

test('spare room is only for a token that holds nothing', async () => {
  const { ask, begun } = line({ atOnce: 2, spare: 1 });

  await ask('a1', 'a2', 'a3', 'b1', 'c1');

  expect(begun()).toEqual(['a1', 'a2', 'b1']);
});

test('light turns do not overtake a heavy one, and one heavier than all the room goes alone', async () => {
  const { ask, take, end, begun } = line({ atOnce: 4 });
  await ask('a1');
  void take('b1', { weight: 9 });
  await ask('c1');
  expect(begun()).toEqual(['a1']);

  await end('a1');

  expect(begun()).toEqual(['a1', 'b1']);
});

test('work that has begun already holds newcomers back', async () => {
  const { turns, ask, begun } = line({ atOnce: 1 });
  const end = turns.takeNow();
  await ask('a1');
  expect(begun()).toEqual([]);

  await settle(end());

  expect(begun()).toEqual(['a1']);
});

test('turns that never end lapse, which lets other tokens in, but not all of a flood', async () => {
  const { ask, take, end, begun } = line({ atOnce: 1, lapseMs: 1 });
  await Promise.all(['a1', 'a2'].map((name) => take(name)));
  await ask('a3');

  await Promise.all(['b1', 'b2', 'c1'].map((name) => take(name)));
  expect(begun()).not.toContain('a3');

  await end('a1');
  await end('a2');
  await take('d1');
  expect(begun()).toContain('a3');
});

test('a long wait, and a token at its limit, are refused with the time to wait', async () => {
  const { ask, take } = line({ atOnce: 2, perToken: 2, waitSeconds: 0.001 });
  await ask('a1', 'a2');
  const refused = (code: string) => ({ refusal: { code }, retryAfterSeconds: expect.any(Number) });

  await expect(take('a3')).rejects.toMatchObject(refused('TOKEN_BUSY'));
  await expect(take('b1')).rejects.toMatchObject(refused('SERVER_BUSY'));
  await expect(take('b1')).rejects.toBeInstanceOf(NoTurn);
});

test('whatever callers come, end or give up, the room is used and never exceeded, and nothing is left', async () => {
  const step = fc.tuple(fc.constantFrom('take', 'take', 'end', 'leave'), fc.constantFrom(...'abc'), fc.nat());
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 4 }),
    fc.array(step, { size: 'medium' }),
    async (atOnce, steps) => {
      const { turns, take, end, begun } = line({ atOnce });
      const callers: AbortController[] = [];
      for (const [action, token, which] of steps) {
        if (action === 'take') {
          callers.push(new AbortController());
          take(`${token}${callers.length}`, callers.at(-1)).catch(() => {});
        }
        if (action === 'leave') callers[which % callers.length]?.abort();
        if (action === 'end' && begun().length > 0) await end(begun()[which % begun().length]);
        await settle();
        const [held, waiting] = (['held', 'waiting'] as const).map(
          (list) => turns.shares().flatMap((share) => share[list]).length,
        );
        expect(held).toBe(Math.min(atOnce, held + waiting));
      }
      for (let index = 0; index < begun().length; index++) await end(begun()[index]);
      expect(turns.shares()).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('once a wait is long, the diagnosis names the kind of work, who holds it, and since when', async () => {
  const { turns, ask } = line({ atOnce: 3 });
  await ask('b1', 'a1', 'a2', 'c1');

  expect(checkTurns([turns]).ok).toBe(true);
  expect(checkTurns([turns], Date.now() + 60_000)).toMatchObject({
    ok: false,
    detail: expect.stringMatching(
      /^chores have 1 waiting for up to 6\d s: a holds 2 \(the oldest is a1, for 6\d s\), b holds 1 \(the oldest is b1/,
    ),
  });
});
