import { AsyncLocalStorage } from 'node:async_hooks';

/** Whom the running code works for. Turns are shared out by it, however deep in a request or a step they are taken. */
export interface Caller {
  /** The token's name. */
  token: string;
  /** As `doctor` shows it, such as `push /app`. */
  work: string;
  /** The ends of the turns that last as long as its request. */
  kept?: (() => void)[];
}

/** No token's name has a space. */
const SERVER: Caller = { token: 'the server', work: 'its own work' };
const callers = new AsyncLocalStorage<Caller>();

export function onBehalfOf<T>(caller: Caller, work: () => T): T {
  return callers.run(caller, work);
}

export function currentCaller(): Caller {
  return callers.getStore() ?? SERVER;
}

/** For a request, once its token is known. */
export function nameCaller(token: string): void {
  const caller = callers.getStore();
  if (caller) caller.token = token;
}

/** For a request that has ended, or has become a long poll: it no longer counts as its token's work in flight. */
export function endKeptTurns(): void {
  for (const end of currentCaller().kept?.splice(0) ?? []) end();
}
