import { once } from 'node:events';
import { request, type ClientRequest, type IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { ZERO, type Oid } from '../../core/oid';
import { idOf } from '../../git/object';
import { packet, section } from '../../git/pkt-line';
import { blobOf, commitOf, entryOf, isAccepted, pushBody, treeOf, trySend } from './raw';

// Each `keep` function is one client that keeps at it until `signal` fires.

const UPLOAD_PIECE_BYTES = 10_000;

function post(url: string, signal?: AbortSignal): ClientRequest {
  return request(url, { method: 'POST', agent: false, signal });
}

/** Asks for a whole clone, and drops it. It reads no faster than this. */
export async function readClone(
  gitUrl: string,
  tip: Oid,
  bytesPerSecond = Infinity,
  signal?: AbortSignal,
): Promise<void> {
  const asking = post(`${gitUrl}/git-upload-pack`, signal)
    .setHeader('Content-Type', 'application/x-git-upload-pack-request')
    .end(section([`want ${tip}`]) + packet('done\n'));
  const [response] = (await once(asking, 'response')) as [IncomingMessage];
  let start = '';
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if (start.length < 200) start += chunk.toString('latin1', 0, 200);
    if (bytesPerSecond < Infinity) await sleep((1000 * chunk.length) / bytesPerSecond, undefined, { signal });
  }
  if (!start.includes('PACK')) throw new Error(`A clone was refused: ${start}`);
}

export async function keepCloning(
  gitUrl: string,
  tip: Oid,
  bytesPerSecond: number,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) await readClone(gitUrl, tip, bytesPerSecond, signal);
}

/** Sends the first part of a push at once, so that it is no small one, and the rest at this pace. It never finishes. */
export async function keepUploading(
  gitUrl: string,
  body: Buffer,
  bytesPerSecond: number,
  signal: AbortSignal,
): Promise<void> {
  const upload = post(`${gitUrl}/git-receive-pack`, signal);
  const cutOff = once(upload, 'response').then(() => Promise.reject(new Error('An upload was answered early')));
  upload.write(body.subarray(0, body.length >> 1));
  for (let sent = body.length >> 1; ; sent += UPLOAD_PIECE_BYTES) {
    await Promise.race([cutOff, sleep((1000 * UPLOAD_PIECE_BYTES) / bytesPerSecond)]);
    upload.write(body.subarray(sent, Math.min(sent + UPLOAD_PIECE_BYTES, body.length - 1)));
  }
}

/** Pushes one small commit after another. When its token is busy, it waits for as long as it is told. */
export async function keepPushing(gitUrl: string, signal: AbortSignal): Promise<void> {
  for (let tip = ZERO; !signal.aborted;) {
    const blob = blobOf(`${gitUrl.split('/').at(-1)} after ${tip}\n`);
    const tree = treeOf([entryOf('file', blob)]);
    const commit = commitOf(tree, tip, 'One of a flood\n');
    const report = await trySend(gitUrl, pushBody(tip, [blob, tree, commit]));
    const [, seconds] = /\(TOKEN_BUSY\).*Try again in (\d+) s/s.exec(report) ?? [];
    if (seconds) await sleep(Number(seconds) * 1000, undefined, { signal });
    else if (isAccepted(report)) tip = idOf(commit);
    else throw new Error(`A push of the flood was refused: ${report}`);
  }
}
