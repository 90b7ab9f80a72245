export interface Spread {
  median: number;
  p99: number;
}

/** By nearest rank, so it is always one of the samples. */
export function percentile(samples: number[], fraction: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil(fraction * samples.length) - 1] ?? NaN;
}

export function median(samples: number[]): number {
  return percentile(samples, 0.5);
}

export function spread(samples: number[]): Spread {
  return { median: median(samples), p99: percentile(samples, 0.99) };
}

export function sum(samples: number[]): number {
  return samples.reduce((total, sample) => total + sample, 0);
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Takes `count` samples from each of two sources. They take turns to go first, so that drift favours neither. */
export async function alternate<T>(count: number, a: () => Promise<T>, b: () => Promise<T>): Promise<[T[], T[]]> {
  const samples: [T[], T[]] = [[], []];
  for (const turn of range(count)) {
    for (const side of turn % 2 === 0 ? ([0, 1] as const) : ([1, 0] as const)) {
      samples[side].push(await (side === 0 ? a : b)());
    }
  }
  return samples;
}

/** Like `alternate`, after a fifth as many again that are thrown away. */
export async function warmThenAlternate<T>(
  count: number,
  a: () => Promise<T>,
  b: () => Promise<T>,
): Promise<[T[], T[]]> {
  await alternate(Math.ceil(count / 5), a, b);
  return alternate(count, a, b);
}
