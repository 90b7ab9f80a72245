import fc from 'fast-check';
import { backOffMs, LONGEST_RETRY_AFTER_MS, retryAfterMs } from '../../core/webhooks';

const NOW = Date.parse('2026-03-01T12:00:00Z');

test('the pause doubles up to its limit, and chance takes off as much as half', () => {
  expect([1, 2, 3, 7, 5000].map((failures) => backOffMs(failures, 60_000, 0))).toEqual([1000, 2000, 4000, 60e3, 60e3]);
  expect([0.5, 1].map((chance) => backOffMs(5000, 60_000, chance))).toEqual([45_000, 30_000]);
});

test.each([
  ['120', 120_000],
  [' 1.5 ', 1500],
  ['Sun, 01 Mar 2026 12:00:30 GMT', 30_000],
  ['Sunday, 01-Mar-26 12:00:30 GMT', 30_000],
  ['Sun Mar  1 12:00:30 2026', 30_000],
  ['Sun, 01 Mar 2026 11:00:00 GMT', 0],
  ['9'.repeat(400), LONGEST_RETRY_AFTER_MS],
  ['-2030', 0],
  ['Soon', 0],
  [undefined, 0],
])('Retry-After: %s', (header, ms) => expect(retryAfterMs(header, NOW)).toBe(ms));

test('whatever a receiver sends, its pause is a whole number within the limit', () => {
  const dates = fc.date().map((date) => date.toUTCString());
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.double().map(String), dates), (header) => {
      const ms = retryAfterMs(header, NOW);
      return Number.isInteger(ms) && ms >= 0 && ms <= LONGEST_RETRY_AFTER_MS;
    }),
    { seed: 1, numRuns: 1000 },
  );
});
