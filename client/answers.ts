import type { ProblemDocument } from '../core/api/contract';
import { RefusedError, TrunklineError } from '../core/refusal';

interface ChunkReader {
  read(): Promise<{ value?: Uint8Array }>;
  cancel(): Promise<void>;
}

/** The part of `fetch`'s response that the client reads. */
export interface RawAnswer {
  status: number;
  headers: { get(name: string): string | null };
  body: AsyncIterable<Uint8Array> | { getReader(): ChunkReader } | null;
}

/** No answer came from a Trunkline, so a write may or may not have happened. */
export function unreachable(message: string, status?: number): TrunklineError {
  return new TrunklineError(message, 'UNREACHABLE', 'Check the address, and try again.', status);
}

/** Not every browser can iterate over a stream. */
async function* chunksOf({ body }: RawAnswer): AsyncGenerator<Uint8Array> {
  if (!body || !('getReader' in body)) {
    yield* body ?? [];
    return;
  }
  const reader = body.getReader();
  try {
    for (let chunk; (chunk = (await reader.read()).value);) yield chunk;
  } finally {
    await reader.cancel();
  }
}

/** An answer's UTF-8 text, in pieces as it comes. */
export async function* textOf(answer: RawAnswer): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  try {
    for await (const chunk of chunksOf(answer)) yield decoder.decode(chunk, { stream: true });
  } catch (error) {
    throw unreachable(`The answer broke off: ${(error as Error).message}`);
  }
  yield decoder.decode();
}

export async function readText(answer: RawAnswer): Promise<string> {
  let text = '';
  for await (const piece of textOf(answer)) text += piece;
  return text;
}

export async function readJson<T>(answer: RawAnswer): Promise<T> {
  const text = await readText(answer);
  try {
    return JSON.parse(text) as T;
  } catch {
    throw unreachable('The answer is not JSON. Is that the address of a Trunkline?', answer.status);
  }
}

export async function errorOf(answer: RawAnswer, origin: string): Promise<TrunklineError> {
  const { status, headers } = answer;
  if (!headers.get('content-type')?.startsWith('application/problem+json')) {
    return unreachable(`${origin} answered ${status}, and not as Trunkline would. Is that its address?`, status);
  }
  const problem = await readJson<ProblemDocument>(answer);
  return new RefusedError({ code: problem.code, message: problem.detail, hint: problem.hint }, problem, status);
}

/** The server-sent events of an answer. One with no data only moves the reader's position. */
export async function* framesOf(answer: RawAnswer): AsyncGenerator<{ id?: string; data?: string }> {
  let held = '';
  for await (const piece of textOf(answer)) {
    const frames = (held + piece).split('\n\n');
    held = frames.pop() ?? '';
    for (const frame of frames) {
      const lines = frame.split('\n');
      const field = (name: string): string | undefined => lines.find((one) => one.startsWith(name))?.slice(name.length);
      yield { id: field('id: '), data: field('data: ') };
    }
  }
}
