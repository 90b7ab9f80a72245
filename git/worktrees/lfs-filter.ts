// A program that git starts in a worktree, in place of git-lfs: see "Long Running Filter Process" in gitattributes(5).
// git-lfs itself would start the extensions and transfer agents that the repository's settings name, and would need a
// token. This only reads files. Its arguments are the repository's store of LFS objects and the server's.
import { createHash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { LONGEST_POINTER_BYTES, parsePointer, pointerTo, type LfsObject } from '../../core/lfs';
import { ByteReader, TruncatedError } from '../byte-reader';
import { FLUSH, readSection, section } from '../pkt-line';

const HEADER_BYTES = 4;
const LONGEST_PAYLOAD_BYTES = 65_516;
const LONGEST_REQUEST_BYTES = 65_536;

type Content = AsyncIterable<Buffer> | Buffer[];

async function* readContent(git: ByteReader): AsyncGenerator<Buffer> {
  for (let header; (header = (await git.read(HEADER_BYTES)).toString()) !== FLUSH;) {
    yield await git.read(parseInt(header, 16) - HEADER_BYTES);
  }
}

/** A file as git stores it. One that is empty, or is still a pointer, stays as it is. */
async function clean(content: Content): Promise<Content> {
  const hash = createHash('sha256');
  let [start, size] = ['', 0];
  for await (const chunk of content) {
    if (size <= LONGEST_POINTER_BYTES) start += chunk.toString('latin1');
    size += chunk.length;
    hash.update(chunk);
  }
  const stored = size === 0 || parsePointer(start) ? start : pointerTo({ oid: hash.digest('hex'), size });
  return [Buffer.from(stored, 'latin1')];
}

/** A file as the user sees it. A pointer whose object is in neither store stays a pointer. */
async function smudge(content: Content): Promise<Content> {
  const chunks: Buffer[] = [];
  for await (const chunk of content) chunks.push(chunk);
  const object = chunks.length === 1 ? parsePointer(chunks[0]?.toString('latin1') ?? '') : undefined;
  const file = object && findObject(object);
  return file ? createReadStream(file, { highWaterMark: LONGEST_PAYLOAD_BYTES }) : chunks;
}

function findObject({ oid, size }: LfsObject): string | undefined {
  const [local, server] = process.argv.slice(2);
  if (!local || !server) return undefined;
  return [join(server, oid.slice(0, 2), oid.slice(2)), join(local, oid.slice(0, 2), oid.slice(2, 4), oid)].find(
    (file) => statSync(file, { throwIfNoEntry: false })?.size === size,
  );
}

async function* converse(git: ByteReader): AsyncGenerator<string | Buffer> {
  await readSection(git, LONGEST_REQUEST_BYTES);
  yield section(['git-filter-server', 'version=2']);
  await readSection(git, LONGEST_REQUEST_BYTES);
  yield section(['capability=clean', 'capability=smudge']);
  for (;;) {
    const request = await readSection(git, LONGEST_REQUEST_BYTES);
    const answer = await (request.includes('command=clean') ? clean : smudge)(readContent(git));
    yield section(['status=success']);
    for await (const chunk of answer) {
      if (chunk.length > 0) yield* [(chunk.length + HEADER_BYTES).toString(16).padStart(HEADER_BYTES, '0'), chunk];
    }
    // The content ends, and the status stands.
    yield FLUSH + FLUSH;
  }
}

pipeline(converse(new ByteReader(process.stdin)), process.stdout).catch((error: unknown) => {
  // Git ends the conversation by closing its end.
  if (!(error instanceof TruncatedError)) throw error;
});
