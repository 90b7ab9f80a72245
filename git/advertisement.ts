import { ZERO, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { section } from './pkt-line';
import type { Ref, RefList } from './refs';

const COMMON = ['object-format=sha1', 'agent=trunkline'];
const FETCH_V0 = [
  ...['multi_ack', 'multi_ack_detailed', 'no-done', 'thin-pack', 'side-band', 'side-band-64k', 'ofs-delta'],
  ...['shallow', 'deepen-since', 'deepen-not', 'deepen-relative', 'no-progress', 'include-tag', 'filter'],
  ...['allow-tip-sha1-in-want', 'allow-reachable-sha1-in-want'],
];
const PUSH = [
  ...['report-status', 'report-status-v2', 'delete-refs', 'side-band-64k'],
  ...['quiet', 'atomic', 'ofs-delta', 'push-options'],
];

export const CAPABILITIES_V2 = section([
  'version 2',
  'ls-refs=unborn',
  'fetch=shallow wait-for-done filter',
  ...COMMON,
]);

function advertise(service: string, lines: ByteString[], capabilities: string[]): ByteString {
  const [first = `${ZERO} capabilities^{}`, ...rest] = lines;
  return section([`# service=${service}`]) + section([`${first}\0${[...capabilities, ...COMMON].join(' ')}`, ...rest]);
}

function headOf({ head, refs }: RefList): Ref | undefined {
  return refs.find(({ name }) => name === head);
}

export function advertiseFetch(list: RefList): ByteString {
  const head = headOf(list);
  const lines = list.refs.flatMap(({ name, id, peeled }) => [
    `${id} ${name}`,
    ...(peeled ? [`${peeled} ${name}^{}`] : []),
  ]);
  const symref = `symref=HEAD:${list.head}`;
  return advertise('git-upload-pack', head ? [`${head.id} HEAD`, ...lines] : lines, [...FETCH_V0, symref]);
}

/** `haves` are commits that the client need not send, though no ref names them. */
export function advertisePush(refs: Ref[], haves: Oid[], takesThin: boolean): ByteString {
  const lines = [...refs.map(({ name, id }) => `${id} ${name}`), ...haves.map((id) => `${id} .have`)];
  return advertise('git-receive-pack', lines, takesThin ? PUSH : [...PUSH, 'no-thin']);
}

/** The prefixes that an `ls-refs` request asks for. With none, it asks for every ref. */
export function refPrefixes(request: ByteString[]): ByteString[] {
  return request.filter((line) => line.startsWith('ref-prefix ')).map((line) => line.slice(11));
}

/** The answer to protocol v2's `ls-refs`. */
export function listRefs(list: RefList, request: ByteString[]): ByteString {
  const prefixes = refPrefixes(request);
  const wanted = (name: ByteString): boolean =>
    prefixes.length === 0 || prefixes.some((start) => name.startsWith(start));
  const [symrefs, peel, unborn] = ['symrefs', 'peel', 'unborn'].map((flag) => request.includes(flag));
  const lines = list.refs
    .filter(({ name }) => wanted(name))
    .map(({ name, id, peeled }) => `${id} ${name}${peel && peeled ? ` peeled:${peeled}` : ''}`);
  const headId = headOf(list)?.id ?? (unborn && symrefs ? 'unborn' : undefined);
  if (headId && wanted('HEAD')) lines.unshift(`${headId} HEAD${symrefs ? ` symref-target:${list.head}` : ''}`);
  return section(lines);
}
