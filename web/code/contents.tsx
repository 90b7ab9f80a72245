import type { UseQueryResult } from '@tanstack/react-query';
import { useCallback, type ReactNode } from 'react';
import { useRead } from '../data/api';
import { BY_ID, openBlob, type Place } from './place';

const LARGEST_SHOWN_BYTES = 8 * 1024 * 1024;
/** Git, too, takes a file for binary if there is a NUL this near its start. */
const SNIFFED_BYTES = 8000;

/** A file that is too large has neither. */
interface Contents {
  text?: string;
  picture?: Blob;
}

function pictureTypeOf(path: string): string | undefined {
  const ending = /\.(png|jpe?g|gif|webp|avif|bmp|ico|svg)$/i.exec(path)?.[1]?.toLowerCase();
  return ending && `image/${ending === 'svg' ? 'svg+xml' : ending}`;
}

async function read(place: Place): Promise<Contents> {
  const { blob, answer } = await openBlob(place);
  if (blob.size > LARGEST_SHOWN_BYTES) {
    await answer.body?.cancel();
    return {};
  }
  const bytes = new Uint8Array(await answer.arrayBuffer());
  const type = pictureTypeOf(place.path);
  return {
    text: bytes.subarray(0, SNIFFED_BYTES).includes(0) ? undefined : new TextDecoder().decode(bytes),
    picture: type ? new Blob([bytes], { type }) : undefined,
  };
}

/** It is read again when `id` changes. */
export function useContents(place: Place, id?: string): UseQueryResult<Contents> {
  return useRead(['contents', place, id], () => read(place), BY_ID);
}

/** Its address is revoked once it has loaded, so that an SVG cannot be opened as a page. */
export function Picture({ picture, alt }: { picture: Blob; alt: string }): ReactNode {
  const load = useCallback(
    (image: HTMLImageElement | null) => {
      if (!image) return;
      const address = URL.createObjectURL(picture);
      image.onload = image.onerror = () => URL.revokeObjectURL(address);
      image.src = address;
    },
    [picture],
  );
  return <img ref={load} alt={alt} />;
}
