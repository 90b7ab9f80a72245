import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { ByteReader } from '../../git/byte-reader';
import { ProtocolError, readSection, section, sideband } from '../../git/pkt-line';
import { readPushRequest } from '../../git/push-request';

const SEED = { seed: 2024, numRuns: 300 };
const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array).toString('latin1'));
const chunkSize = fc.integer({ min: 1, max: 200 });

function readerOf(text: string, size: number) {
  const pieces = text.match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [];
  return new ByteReader(Readable.from(pieces.map((piece) => Buffer.from(piece, 'latin1'))));
}

const oid = fc.stringMatching(/^[0-9a-f]{40}$/);
const command = fc.record({ oldId: oid, newId: oid, ref: fc.stringMatching(/^refs\/[!-~\x80-\xff]{1,20}$/) });
const request = fc
  .record({ commands: fc.array(command, { minLength: 1, maxLength: 3 }), options: fc.array(fc.string()), shallow: oid })
  .map(({ commands, options, shallow }) => {
    const [first, ...rest] = commands.map(({ oldId, newId, ref }) => `${oldId} ${newId} ${ref}`);
    const wire = section([`shallow ${shallow}`, `${first}\0push-options`, ...rest]) + section(options);
    return { wire, parsed: { commands, options, capabilities: ['push-options'], shallow: [shallow] } };
  });

test('a push reads the same however it is cut into chunks, and its pack is left untouched', async () => {
  const property = fc.asyncProperty(request, bytes, chunkSize, async ({ wire, parsed }, pack, size) => {
    const reader = readerOf(wire + pack, size);
    expect(await readPushRequest(reader, 10_000)).toEqual(parsed);
    expect((await buffer(reader.rest())).toString('latin1')).toBe(pack);
  });
  await fc.assert(property, SEED);
});

test('a push that is cut short is never taken for a whole one', async () => {
  const property = fc.asyncProperty(request, fc.nat(), async ({ wire }, at) => {
    await expect(readPushRequest(readerOf(wire.slice(0, at % wire.length), 50), 10_000)).rejects.toThrow(ProtocolError);
  });
  await fc.assert(property, SEED);
});

test('a damaged push gives well-formed commands, or an error that blames the client', async () => {
  const damage = fc.oneof(bytes, fc.constantFrom('0000', '0001', '0002', '0004', 'ffff', '-001', '0x10', '\n', '\0'));
  const property = fc.asyncProperty(request, fc.nat(), fc.nat(8), damage, async ({ wire }, at, lost, noise) => {
    const damaged = wire.slice(0, at % wire.length) + noise + wire.slice((at % wire.length) + lost);
    const result = await readPushRequest(readerOf(damaged, 50), 10_000).catch((error) => error);
    if (result instanceof ProtocolError) return;
    for (const { oldId, newId, ref } of result.commands) {
      expect(`${oldId}${newId}${ref}`).toMatch(/^[0-9a-f]{80}[!-~\x80-\xff]+$/);
    }
  });
  await fc.assert(property, { ...SEED, numRuns: 1000 });
});

test.each(['0001', '0004', '0005a'])('endless %s packets end at the limit', async (packet) => {
  async function* endless() {
    for (;;) yield Buffer.from(packet);
  }
  await expect(readSection(new ByteReader(endless()), 1000)).rejects.toThrow('limits.bodyBytes');
});

test.each([0, 1, 65_515, 65_516, 200_000])('%i bytes on a side band fit packets that git accepts', async (length) => {
  const packets = await readSection(readerOf(`${sideband(1, 'x'.repeat(length))}0000`, 9999), Infinity);
  expect(packets.map((packet) => packet.slice(1)).join('')).toHaveLength(length);
  expect(new Set(packets.map((packet) => packet[0]))).toEqual(new Set(['\x01']));
});
