import { useEffect, useState } from 'react';
import { textOf } from '../../client';
import { api, isReading, refresh } from './api';

const SHORTEST_REST_MS = 400;
const RECONNECT_MS = 2000;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

let [isStale, isRefreshing] = [false, false];

/** However many events come, one refresh runs at a time, and rests for twice as long as it took. */
async function refreshSoon(): Promise<void> {
  isStale = true;
  if (isRefreshing) return;
  for (isRefreshing = true; isStale;) {
    // A read that is under way may have missed the event, so another round follows it.
    isStale = isReading();
    const began = performance.now();
    await refresh();
    await sleep(Math.max(SHORTEST_REST_MS, 2 * (performance.now() - began)));
  }
  isRefreshing = false;
}

/** The stream's greeting and its keep-alives count too. They cover a gap, and what changes with no event. */
async function follow(signal: AbortSignal, setConnected: (is: boolean) => void): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const text of textOf(await api.open('GET /events', { signal }))) {
        setConnected(true);
        if (text) void refreshSoon();
      }
    } catch {
      if (!signal.aborted) setConnected(false);
    }
    await sleep(RECONNECT_MS);
  }
}

/** A browser has six connections to a server for all its tabs, so a hidden tab must hold none. */
export function useIsVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const note = (): void => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', note);
    return () => document.removeEventListener('visibilitychange', note);
  }, []);
  return isVisible;
}

/** Keeps every read up to date. False while the server cannot be reached. */
export function useLiveUpdates(): boolean {
  const [isConnected, setConnected] = useState(true);
  const isVisible = useIsVisible();
  useEffect(() => {
    const stop = new AbortController();
    if (isVisible) void follow(stop.signal, setConnected);
    return () => stop.abort();
  }, [isVisible]);
  return isConnected;
}
