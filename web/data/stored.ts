// Text that outlives a reload and is shared between tabs: unsent comments, marks and preferences. Never a secret.
import { useSyncExternalStore } from 'react';

const listeners = new Set<() => void>();
/** What the browser had no room for. It lasts until the tab closes. */
const unsaved = new Map<string, string>();

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  addEventListener('storage', listener);
  return () => {
    listeners.delete(listener);
    removeEventListener('storage', listener);
  };
}

addEventListener('beforeunload', (event) => unsaved.size > 0 && event.preventDefault());

export function readStored(key: string): string {
  return unsaved.get(key) ?? localStorage.getItem(key) ?? '';
}

/** Empty text removes the key. */
export function store(key: string, text: string): void {
  unsaved.delete(key);
  try {
    if (text) localStorage.setItem(key, text);
    else localStorage.removeItem(key);
  } catch {
    unsaved.set(key, text);
  }
  for (const listener of listeners) listener();
}

export function useStored(key: string): [string, (text: string) => void] {
  return [useSyncExternalStore(subscribe, () => readStored(key)), (text) => store(key, text)];
}

/** The rest of each key that has this prefix, as a JSON list, which stays equal while only the texts change. */
export function useStoredKeys(prefix: string): string {
  return useSyncExternalStore(subscribe, () => {
    const keys = [...new Set([...Object.keys(localStorage), ...unsaved.keys()])].filter((key) =>
      key.startsWith(prefix),
    );
    return JSON.stringify(keys.sort().map((key) => key.slice(prefix.length)));
  });
}
