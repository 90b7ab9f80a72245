import { Counter, Gauge, Histogram, Registry } from 'prom-client';

/** One registry for the process. Each module declares the metrics that it feeds. */
export const registry = new Registry();

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60];

export function counter<Label extends string>(name: string, help: string, labelNames: Label[] = []): Counter<Label> {
  return new Counter({ name: `trunkline_${name}`, help, labelNames, registers: [registry] });
}

export function gauge<Label extends string>(name: string, help: string, labelNames: Label[] = []): Gauge<Label> {
  return new Gauge({ name: `trunkline_${name}`, help, labelNames, registers: [registry] });
}

export function histogram(name: string, help: string, buckets: number[] = SECONDS): Histogram {
  return new Histogram({ name: `trunkline_${name}`, help, buckets, registers: [registry] });
}
