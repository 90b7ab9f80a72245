import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { GitError, startGit, type GitOptions } from '../process';

export type Lines = Iterable<string> | AsyncIterable<string>;

const LINES_PER_CHUNK = 1000;

/** Lines are bytes, one to a character. The event loop gets a turn between chunks, since it serves pushes too. */
export async function* chunksOf(lines: Lines): AsyncGenerator<Buffer> {
  let chunk: string[] = [];
  for await (const line of lines) {
    if (chunk.push(`${line}\n`) < LINES_PER_CHUNK) continue;
    yield Buffer.from(chunk.join(''), 'latin1');
    chunk = [];
    await nextTurn();
  }
  yield Buffer.from(chunk.join(''), 'latin1');
}

/** Runs git, whose input and output may both be too long to hold. It throws unless all the input was taken and git succeeded. */
export async function* streamGit<T>(
  args: string[],
  options: GitOptions,
  input: Lines,
  parse: (output: NodeJS.ReadableStream & AsyncIterable<Buffer>) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const { child, exited } = startGit(args, options);
  let inputError: Error | undefined;
  async function* watched(): AsyncGenerator<Buffer> {
    try {
      yield* chunksOf(input);
    } catch (error) {
      inputError = error as Error;
    }
  }
  const fed = pipeline(watched, child.stdin).catch(() => undefined);
  try {
    yield* parse(child.stdout);
    const [result] = await Promise.all([exited, fed]);
    if (result.exitCode !== 0) throw new GitError(args[0] ?? '', result);
    if (inputError) throw inputError;
  } finally {
    child.kill();
    child.stdout.destroy();
  }
}

export function gitLines(args: string[], options: GitOptions, input: Lines): AsyncGenerator<string> {
  return streamGit(args, options, input, (output) => createInterface({ input: output.setEncoding('latin1') }));
}
