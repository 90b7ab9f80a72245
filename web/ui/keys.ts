import { useEffect, useLayoutEffect, useRef, type KeyboardEvent as ReactKeyboardEvent } from 'react';

/** By key, or by two in a row such as `g i`: what the help says, and what to do. */
export type Keys = Record<string, [help: string, run: () => void]>;

const active = new Set<{ current: Keys }>();
let lastKey = '';

function activeKeys(): Keys {
  return Object.assign({}, ...[...active].map(({ current }) => current)) as Keys;
}

/** Each key with its help, those of the innermost component first. */
export function listKeys(): [keys: string, help: string][] {
  const newestFirst = [...active].reverse().flatMap(({ current }) => Object.entries(current));
  return newestFirst.map(([keys, [help]]) => [keys, help]);
}

/** Shortcuts for as long as the component is shown. `?` lists them. */
export function useKeys(keys: Keys): void {
  const latest = useRef(keys);
  useLayoutEffect(() => {
    latest.current = keys;
  });
  useEffect(() => {
    active.add(latest);
    return () => void active.delete(latest);
  }, []);
}

/** Ctrl+Enter or ⌘Enter submits the form that the field is in. */
export function submitOnControlEnter(event: ReactKeyboardEvent<HTMLFormElement>): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !event.repeat) event.currentTarget.requestSubmit();
}

/** Enter leaves the field, so that the shortcuts work again. */
export function leaveOnEnter({ key, currentTarget }: ReactKeyboardEvent<HTMLInputElement>): void {
  if (key === 'Enter') currentTarget.blur();
}

addEventListener('keydown', (event) => {
  const target = event.target as HTMLElement;
  // On many keyboards a bracket is typed with AltGr, which counts as Ctrl and Alt.
  const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState('AltGraph');
  if (isChord || document.querySelector('dialog[open]')) return;
  if (target.matches('textarea, select, input:not([type=checkbox], [type=radio])')) {
    if (event.key === 'Escape') target.blur();
    return;
  }
  const keys = activeKeys();
  const found = keys[`${lastKey} ${event.key}`] ?? keys[event.key];
  lastKey = found ? '' : event.key;
  if (!found) return;
  event.preventDefault();
  found[1]();
});
