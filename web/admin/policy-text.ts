import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, stringify } from 'yaml';
import type { Item } from '../../client';
import { refusalOf } from '../data/api';

export type Version = Item<'GET /policies'>;

export interface Fault {
  /** From 1. */
  line: number;
  message: string;
}

export function textOf(version?: Version): string {
  return version && Object.keys(version.document).length > 0 ? stringify(version.document) : '';
}

/** Empty text is the document that lifts a policy. */
export function parsePolicy(text: string): { document: Version['document']; faults: Fault[] } {
  const lineCounter = new LineCounter();
  const parsed = parseDocument(text, { lineCounter, prettyErrors: false });
  const lastLine = text.trimEnd().split('\n').length;
  const faults = parsed.errors.map(({ pos, message }) => ({
    line: Math.min(lastLine, lineCounter.linePos(pos[0]).line),
    message,
  }));
  try {
    return { document: faults.length > 0 ? {} : ((parsed.toJS() ?? {}) as Version['document']), faults };
  } catch (error) {
    return { document: {}, faults: [{ line: 1, message: (error as Error).message }] };
  }
}

/** The line of a field such as `approvals.min`, or of the nearest one above it that is there. */
function lineOf(text: string, field: string): number {
  const lineCounter = new LineCounter();
  let node: unknown = parseDocument(text, { lineCounter }).contents;
  let offset = 0;
  for (const name of field.split('.')) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === name) : undefined;
    node = isSeq(node) ? node.items[Number(name)] : pair?.value;
    const start = pair?.key ?? node;
    if (isNode(start)) offset = start.range?.[0] ?? offset;
  }
  return lineCounter.linePos(offset).line;
}

/** The server refuses a document with `field: reason; field: reason.` */
export function faultsIn(error: Error | null, text: string): Fault[] {
  const refusal = refusalOf(error);
  if (refusal?.code !== 'INVALID_REQUEST') return [];
  return refusal.message
    .replace(/\.$/, '')
    .split(/; (?=[\w.-]+: )/)
    .map((message) => ({ line: lineOf(text, message.split(': ')[0] ?? ''), message }));
}
