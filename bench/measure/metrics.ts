import type { Usage } from './usage';

/** The server's own metrics that have no labels, by name less `trunkline_`. */
export async function readMetrics(url: string): Promise<Usage> {
  const text = await (await fetch(`${url}/metrics`, { headers: { Connection: 'close' } })).text();
  return Object.fromEntries(
    [...text.matchAll(/^trunkline_(\w+) (\S+)$/gm)].map(([, name = '', value]) => [name, Number(value)]),
  );
}

export function metric(metrics: Usage, name: string): number {
  const value = metrics[name];
  if (value === undefined) throw new Error(`The server has no metric trunkline_${name}`);
  return value;
}
