// Git trusts a fetch with any object in the store. So a limited token's request is read here, and written anew.
import { ZERO, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { FLUSH, packet, ProtocolError } from './pkt-line';

const DELIMITER = '0001';
const HEADER = 4;

/** `sparse:oid` is left out, since it names a blob. */
const FILTER = /(blob:none|blob:limit=\d+[kmg]?|tree:\d+|object:type=[a-z]+)/.source;
/** All that a request may say without naming an object. `deepen-not` takes only the name of a ref. */
const HARMLESS = new RegExp(
  `^(${[
    'command=fetch|object-format=sha1|(agent|session-id)=[!-~]*',
    'thin-pack|no-progress|include-tag|ofs-delta|wait-for-done|done',
    'deepen \\d+|deepen-relative|deepen-since \\d+|deepen-not [!-\\xff]+',
    `filter (${FILTER}|combine:${FILTER}(\\+${FILTER})*)`,
  ].join('|')})$`,
);
/** In protocol 0, capabilities follow the first want. */
const NAMING = /^(want|have|shallow) ([0-9a-f]{40})( [ -~]*)?$/;

type Verb = 'want' | 'have' | 'shallow';

export interface FetchLine {
  /** Ready to send. */
  bytes: ByteString;
  verb?: Verb;
  id?: Oid;
}

/** Throws for any line that it does not know to be safe. */
export function parseFetch(body: Buffer): FetchLine[] {
  const lines: FetchLine[] = [];
  for (let start = 0; start < body.length;) {
    const header = body.toString('latin1', start, start + HEADER);
    const length = header === FLUSH || header === DELIMITER ? HEADER : parseInt(header, 16);
    if (!/^[0-9a-f]{4}$/i.test(header) || length < HEADER || start + length > body.length) {
      throw new ProtocolError('a packet has a bad length');
    }
    const text = body.toString('latin1', start + HEADER, start + length).replace(/\n$/, '');
    lines.push(header === FLUSH || header === DELIMITER ? { bytes: header } : parseLine(text));
    start += length;
  }
  return lines;
}

function parseLine(text: ByteString): FetchLine {
  const [, verb, id] = NAMING.exec(text) ?? [];
  if (verb ?? HARMLESS.test(text)) return { bytes: packet(`${text}\n`), verb: verb as Verb | undefined, id };
  throw new ProtocolError('a token with read paths may not send one of these lines, such as a sparse filter');
}

export function idsIn(lines: FetchLine[], ...verbs: Verb[]): Oid[] {
  return lines.flatMap(({ verb, id }) => (verb && id && verbs.includes(verb) ? id : []));
}

/** The request without its claims to have these commits. */
export function encodeFetch(lines: FetchLine[], ignored: Set<Oid>, version: 0 | 2): Buffer {
  const encode = ({ bytes, verb, id = '' }: FetchLine): ByteString => {
    if (verb === 'want' || !ignored.has(id)) return bytes;
    // In protocol 2, a request with no haves would get its pack at once, which the client does not expect.
    return verb === 'have' && version === 2 ? packet(`have ${ZERO}\n`) : '';
  };
  return Buffer.from(lines.map(encode).join(''), 'latin1');
}
