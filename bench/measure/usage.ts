import { readdirSync, readFileSync } from 'node:fs';
import { sum } from './samples';

/** An amount for each named part of the system. */
export type Usage = Record<string, number>;

interface Task {
  pid: number;
  name: string;
  parent: number;
  ownMs: number;
  /** Of the children that have ended. */
  reapedMs: number;
}

/** Linux reports CPU time in hundredths of a second, whatever its own tick. */
const TICK_MS = 10;
const SERVICES: Record<string, string> = { postgres: 'PostgreSQL', temporal: 'Temporal server' };
const GIT = "the server's git processes";
export const CLIENTS = "the agents' git processes";
export const SERVER = 'server process';

/** Empty for a process that has just ended. */
function readProc(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

function tasksIn(directory: string): Task[] {
  return readdirSync(directory)
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap((entry) => {
      const [, name, rest] = /^\d+ \((.*)\) (.*)/s.exec(readProc(`${directory}/${entry}/stat`)) ?? [];
      if (name === undefined || rest === undefined) return [];
      const fields = rest.split(' ').map(Number);
      const [ownMs, reapedMs] = [sum(fields.slice(11, 13)) * TICK_MS, sum(fields.slice(13, 15)) * TICK_MS];
      return [{ pid: Number(entry), name, parent: fields[1] ?? 0, ownMs, reapedMs }];
    });
}

function family(all: Task[], head: Task): Task[] {
  return [head, ...all.filter(({ parent }) => parent === head.pid).flatMap((child) => family(all, child))];
}

function total(entries: [string, number][]): Usage {
  const usage: Usage = {};
  for (const [part, amount] of entries) usage[part] = (usage[part] ?? 0) + amount;
  return usage;
}

/** Every process below the server, with the part that it belongs to. */
function partsBelow(all: Task[], server: number): [string, Task][] {
  return all
    .filter(({ parent }) => parent === server)
    .flatMap((child) => family(all, child).map((task): [string, Task] => [SERVICES[child.name] ?? GIT, task]));
}

/** Milliseconds of CPU so far, of a server, of all that it started, and of the clients. */
export function cpuUsage(server: number, clients: number[]): Usage {
  const all = tasksIn('/proc');
  const self = all.find(({ pid }) => pid === server);
  const mainMs = tasksIn(`/proc/${server}/task`).find(({ pid }) => pid === server)?.ownMs ?? NaN;
  const ofClients = all.filter(({ pid }) => clients.includes(pid)).flatMap((client) => family(all, client));
  return total([
    [`${SERVER}, main thread`, mainMs],
    [`${SERVER}, other threads`, (self?.ownMs ?? NaN) - mainMs],
    [GIT, self?.reapedMs ?? NaN],
    ...partsBelow(all, server).map(([part, task]): [string, number] => [part, task.ownMs + task.reapedMs]),
    ...ofClients.map((task): [string, number] => [CLIENTS, task.ownMs + task.reapedMs]),
  ]);
}

/** MiB resident now, mapped files included. A page that several processes share is divided among them. */
export function memoryUsage(server: number): Usage {
  const residentMiB = (pid: number): number =>
    Number(/^Pss: +(\d+)/m.exec(readProc(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0) / 1024;
  return total([
    [SERVER, residentMiB(server)],
    ...partsBelow(tasksIn('/proc'), server).map(([part, { pid }]): [string, number] => [part, residentMiB(pid)]),
  ]);
}

/** The most MiB that one process has had resident. The kernel keeps this, so no short peak is missed. */
export function peakMemory(pid: number): number {
  return Number(/^VmHWM:\s+(\d+)/m.exec(readProc(`/proc/${pid}/status`))?.[1]) / 1024;
}

export function difference(after: Usage, before: Usage): Usage {
  return Object.fromEntries(Object.entries(after).map(([part, amount]) => [part, amount - (before[part] ?? 0)]));
}

/** Adds up several usages, and divides them among `count` things. */
export function shareOf(usages: Usage[], count: number): Usage {
  return total(usages.flatMap(Object.entries<number>).map(([part, amount]) => [part, amount / count]));
}

export function whole(usage: Usage): number {
  return sum(Object.values(usage));
}
