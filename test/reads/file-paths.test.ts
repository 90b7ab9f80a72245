import fc from 'fast-check';
import { decodeBytes, showPath } from '../../core/reads';

test('whatever bytes a path has, what is shown leads back to them', () => {
  const paths = fc
    .oneof(fc.uint8Array(), fc.string({ unit: 'binary' }))
    .map((made) => Buffer.from(made).toString('latin1'));
  const property = fc.property(paths, (bytes) => {
    const { path, encodedPath = encodeURIComponent(path) } = showPath(bytes);
    expect(decodeBytes(encodedPath)).toBe(bytes);
    expect(encodedPath).not.toMatch(/[^!-~]|[&#+=]/);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
