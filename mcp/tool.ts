import type { ToolAnnotations } from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Trunkline } from '../client';
import type { Requester, Role } from '../core/access';

export type Me = Pick<Requester, 'name' | 'roles'> & { paths: string[]; readPaths: string[] };

/** A tool reaches the server only through `api`, so every check of the routes holds for it too. */
export interface Session {
  api: Trunkline;
  me: Me;
}

/** Hosts show a model one or the other, so each says everything. */
export interface Told {
  text: string;
  facts: object;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  description: string;
  /** It is listed for a token with any one of these, or with none given for every token. */
  roles?: Role[];
  hints: ToolAnnotations;
  input: Input;
  run(session: Session, input: z.output<Input>): Promise<Told>;
}

export const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition;

export const LONGEST_ANSWER = 20_000;
export const NO_BASE = 'none';
export const READ_ONLY: ToolAnnotations = { readOnlyHint: true, idempotentHint: true };

/** Without a bound, each integer's schema would spell out the largest safe one. */
export const id = z.int().min(1).max(1e9);
export const cursor = z.string().optional().describe('From the answer before, to get more.');
export const version = {
  rev: z.string().optional().describe('A full commit id or a tag. Default: main.'),
  proposal: id.optional().describe("Read this proposal's version in place of main's."),
};

export function clip(text: string, most: number, note = ''): string {
  return text.length > most ? `${text.slice(0, most)}[cut at ${most} characters${note}]` : text;
}

/** How many of these fit in an answer, and at least one. */
export function countFitting(texts: string[], room = LONGEST_ANSWER): number {
  const over = texts.findIndex((text) => (room -= text.length + 1) < 0);
  return over < 0 ? texts.length : Math.max(over, 1);
}

export type Get<Page> = (limit: number) => Promise<Page>;

/** Gets a page, and gets it again with fewer items if it is too long, so that its cursor is where the text ends. */
export async function fittingPage<Page extends { items: unknown[]; next: string | null; cut?: string | null }>(
  limit: number,
  get: Get<Page>,
  show: (item: Page['items'][number]) => string,
  ifEmpty: string,
): Promise<{ page: Page; listing: string }> {
  const first = await get(limit);
  const count = countFitting(first.items.map(show));
  const page = count < first.items.length ? await get(count) : first;
  const more = page.next && `There is more. Call again with the same arguments and cursor: "${page.next}"`;
  return { page, listing: lines(page.items.map(show).join('\n') || ifEmpty, more, page.cut) };
}

export function lines(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join('\n');
}
