import { createHash } from 'node:crypto';
import type { TestServer } from '../support';
import { pkt, post, pushBody, type RawPush } from '../trunk/wire';

/** The name of an object that no server has. */
export const ABSENT = 'ab'.repeat(20);

export const bearer = (server: TestServer, as: string) => ({ Authorization: `Bearer ${server.secret(as)}` });

export interface RawFetch {
  wants: string[];
  /** Lines such as `shallow ID` or `filter SPEC`. */
  more?: string[];
  haves?: string[];
  done?: boolean;
}

/** One request to upload-pack, which stock git would not always make. */
export function rawFetch(server: TestServer, as: string, path: string, version: number, fetch: RawFetch) {
  const { wants, more = [], haves = [], done = true } = fetch;
  const lines = (texts: string[]) => texts.map((text) => pkt(`${text}\n`)).join('');
  const flags = version === 0 ? ' multi_ack_detailed thin-pack no-progress side-band-64k filter' : '';
  const first = lines([...wants.map((id) => `want ${id}${flags}`), ...more]);
  const second = lines([...haves.map((id) => `have ${id}`), ...(done ? ['done'] : [])]);
  const body =
    version === 0
      ? `${first}0000${second}${done ? '' : '0000'}`
      : `${lines(['command=fetch'])}0001${lines(['thin-pack', 'no-progress'])}${first}${second}0000`;
  return post(server, `${path}.git/git-upload-pack`, body, {
    ...bearer(server, as),
    'Git-Protocol': `version=${version}`,
  });
}

export function rawPushAs(server: TestServer, as: string, path: string, push: RawPush) {
  return post(server, `${path}.git/git-receive-pack`, pushBody(push), bearer(server, as));
}

export function lfsObject(content: string | Buffer) {
  const [oid, size] = [createHash('sha256').update(content).digest('hex'), content.length];
  return {
    content,
    oid,
    size,
    pointer: `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${size}\n`,
  };
}

export async function lfsCall(server: TestServer, as: string, path: string, method: string, tail: string, body?) {
  const response = await fetch(`${server.url}${path}.git/info/lfs/${tail}`, {
    method,
    headers: bearer(server, as),
    body,
  });
  return { status: response.status, body: await response.text() };
}

export function upload(server: TestServer, as: string, path: string, { oid, size, content }) {
  return lfsCall(server, as, path, 'PUT', `objects/${oid}?size=${size}`, content);
}

export function batch(server: TestServer, as: string, path: string, operation: string, { oid, size }) {
  return lfsCall(server, as, path, 'POST', 'objects/batch', JSON.stringify({ operation, objects: [{ oid, size }] }));
}
