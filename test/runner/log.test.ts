import fc from 'fast-check';
import { RunLog } from '../../runner/log';
import { until } from '../support';
import { confined, runIn } from './support';

const [HEAD_BYTES, TAIL_BYTES] = [1024 * 1024, 256 * 1024];

function recorded() {
  const parts: string[] = [];
  return { parts, log: new RunLog(async (part, text) => void (parts[part] = text)) };
}

test('whole lines are sent while the command runs, and the rest when nothing more comes', async () => {
  const { log, parts } = recorded();
  log.write('one\ntw');
  await until(() => parts.length === 2);
  log.write('o\n');
  await log.end();

  expect(parts).toEqual(['one\n', 'tw', 'o\n']);
});

test('any output is kept whole, or as its start, a true count and its end, with no character cut', async () => {
  const piece = fc.tuple(fc.constantFrom('a', 'é\n', '€', '😀x'), fc.integer({ min: 0, max: 200_000 }));
  const property = fc.asyncProperty(fc.array(piece, { maxLength: 12, size: 'max' }), async (pieces) => {
    const { log, parts } = recorded();
    const texts = pieces.map(([text, times]) => text.repeat(times));
    for (const text of texts) log.write(text);
    await log.end();

    const whole = Buffer.from(texts.join(''));
    const [head, leftOut, tail] = parts.join('').split(/\[(\d+) bytes of output were left out here\]\n/);
    if (leftOut === undefined) return head === whole.toString() && whole.length <= HEAD_BYTES + TAIL_BYTES + 3;
    const tailStart = whole.length - Buffer.byteLength(tail);
    const start = whole.toString('utf8', 0, tailStart - Number(leftOut));
    expect(Math.abs(Buffer.byteLength(start) - HEAD_BYTES)).toBeLessThan(4);
    expect(Math.abs(Buffer.byteLength(tail) - TAIL_BYTES)).toBeLessThan(4);
    return (
      head === start.replace(/(?<!\n)$/, '\n') &&
      tail === whole.toString('utf8', tailStart) &&
      !/\ufffd/.test(head + tail)
    );
  });
  await fc.assert(property, { seed: 13, numRuns: 25 });
});

test('endless output, even of bytes that are not text, stays within the cap until the run is stopped', async () => {
  const [{ log, parts }, stop] = [recorded(), new AbortController()];
  let characters = 0;
  const onOutput = (text: string) => {
    log.write(text);
    if ((characters += text.length) > 10 * HEAD_BYTES) stop.abort();
  };
  await runIn(confined(), `yes "$(printf '\\377\\376 and on and on')"`, { onOutput, signal: stop.signal });
  await log.end();

  expect(Buffer.byteLength(parts.join(''))).toBeLessThan(HEAD_BYTES + TAIL_BYTES + 100);
  expect(parts.at(-1)).toMatch(/\[\d{8} bytes of output were left out here\]/);
});
