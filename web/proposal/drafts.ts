// Each unsent comment is stored at every keystroke, under its writer, its proposal and its place.
import { useMemo } from 'react';
import { useMe } from '../data/session';
import { useStored, useStoredKeys } from '../data/stored';

/** Where a comment goes, as the API takes it. With nothing, on the whole proposal. */
export interface Place {
  head?: string;
  file?: string;
  line?: number;
  replyTo?: number;
}

export const keyOfPlace = ({ head, file, line, replyTo }: Place): string =>
  JSON.stringify({ head, file, line, replyTo });

const usePrefix = (id: number): string => `draft:${useMe().name}:${id}:`;

export function useDraft(id: number, place: Place): [string, (text: string) => void] {
  return useStored(usePrefix(id) + keyOfPlace(place));
}

export function useDraftPlaces(id: number): Place[] {
  const keys = useStoredKeys(usePrefix(id));
  return useMemo(() => (JSON.parse(keys) as string[]).map((key) => JSON.parse(key) as Place), [keys]);
}
