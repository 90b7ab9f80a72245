// Commits and tags are rewritten as text, so that all else in them stays byte for byte, old quirks included.
import type { Oid } from '../../core/oid';
import { NAMED_ID, type Leak } from '../../core/purge';
import type { ByteString } from '../../core/text';

const LINK = /^(tree|parent|object) ([0-9a-fA-F]{40})$/;
/** A signature of the old bytes would no longer verify. */
const SIGNED = /^(gpgsig|gpgsig-sha256|mergetag) /;
const TAG_SIGNATURE = /^-----BEGIN (PGP SIGNATURE|SSH SIGNATURE|SIGNED MESSAGE)-----\n[^]*/m;

function split(body: Buffer): { headers: ByteString[]; message: ByteString } {
  const text = body.toString('latin1');
  const gap = text.includes('\n\n') ? text.indexOf('\n\n') : text.length;
  return { headers: text.slice(0, gap).split(/\n(?! )/), message: text.slice(gap) };
}

/** The server's own messages name a squash's originals, which have to stay fetchable by those ids (I4). */
const namesCommits = (message: ByteString): boolean => /^Mono-[\w-]+: /m.test(message);

/** The objects whose new ids a commit or a tag has to take. */
export function namedBy(body: Buffer): Oid[] {
  const { headers, message } = split(body);
  const links = headers.flatMap((header) => LINK.exec(header)?.[2]?.toLowerCase() ?? []);
  return [...links, ...((namesCommits(message) && message.match(NAMED_ID)) || [])];
}

export function rewriteText(body: Buffer, leak: Leak, newIdOf: (id: Oid) => Oid): Buffer {
  const { headers, message } = split(body);
  const kept = headers
    .filter((header) => !SIGNED.test(header))
    .map((header) => {
      const [, link, id = ''] = LINK.exec(header) ?? [];
      if (link) return `${link} ${newIdOf(id.toLowerCase())}`;
      // The header's name, an address's brackets and a date are Git's own.
      return header.replace(/(?<=^\S+ )[^<]*|(?<=<)[^>]*/g, (words) => leak.removeFrom(words));
    });
  const words = leak.removeFrom(headers[0]?.startsWith('object ') ? message.replace(TAG_SIGNATURE, '') : message);
  return Buffer.from(kept.join('\n') + (namesCommits(message) ? words.replace(NAMED_ID, newIdOf) : words), 'latin1');
}
