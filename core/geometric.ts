const FACTOR = 2;

/**
 * The fewest small packs to merge so that each pack is at least twice as large as all smaller ones together.
 * The number of packs, and the number of times that a byte is copied, then grow only with the logarithm of the store.
 */
export function packsToMerge<Pack extends { bytes: number }>(packs: Pack[]): Pack[] {
  const bySize = [...packs].sort((a, b) => a.bytes - b.bytes);
  let [count, smaller] = [0, 0];
  for (const [index, { bytes }] of bySize.entries()) {
    if (bytes < FACTOR * smaller) count = index + 1;
    smaller += bytes;
  }
  return bySize.slice(0, count);
}
