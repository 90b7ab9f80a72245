import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { describeIssues } from '../../core/issues';
import { UserError } from '../../core/user-error';
import { messageOf } from '../files';

export type Tree = Record<string, unknown>;

function isTree(value: unknown): value is Tree {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a YAML mapping. Errors give a line number and never quote the line, which might hold a secret. */
export function readYaml(file: string): Tree {
  try {
    const bytes = readFileSync(file);
    if (!isUtf8(bytes) || bytes.includes(0)) throw new Error('it must be saved as UTF-8');
    // The parser does not end a line at a lone CR, so one comment would swallow the whole file.
    const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
    const lineCounter = new LineCounter();
    const document = parseDocument(text, { prettyErrors: false, lineCounter });
    const at = (offset: number, problem: string): Error =>
      new Error(`line ${lineCounter.linePos(offset).line}: ${problem}`);
    const pasted = text.search(/^[ -]*(\w+:)?\u00a0/m);
    if (pasted >= 0) throw at(pasted, 'a no-break space stands where a plain space must');
    visit(document, {
      Scalar(role, { type, source, range }) {
        const isComment = role !== 'value' && type === 'PLAIN' && source?.startsWith('//');
        if (isComment) throw at(range?.[0] ?? 0, 'a comment starts with #, not with //');
      },
    });
    const [error] = document.errors;
    if (error?.code === 'MULTIPLE_DOCS') throw at(error.pos[0], 'it must hold one document, and "---" starts another');
    // Whatever the parser quotes comes after a colon.
    if (error) throw at(error.pos[0], error.message.replace(/: .*/s, ''));
    visit(document, {
      Alias(_key, alias) {
        if (!alias.resolve(document)) throw at(alias.range?.[0] ?? 0, 'a value that starts with * needs quotes');
      },
    });
    const value: unknown = document.toJS() ?? {};
    if (!isTree(value)) throw new Error('it must hold "key: value" lines');
    return value;
  } catch (error) {
    throw new UserError(`Cannot read ${file}: ${messageOf(error)}`);
  }
}

/** Later layers win, key by key. A key with no value changes nothing. */
export function overlay(...layers: Tree[]): Tree {
  const merged: Tree = {};
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    if (value === undefined || value === null) continue;
    const below = merged[key];
    merged[key] = isTree(value) ? overlay(isTree(below) ? below : {}, value) : value;
  }
  return merged;
}

export function validate<Schema extends z.ZodType>(schema: Schema, value: Tree, what: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new UserError(`Wrong ${what}: ${describeIssues(result.error).join('; ')}`);
}
