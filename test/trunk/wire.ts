// Requests and objects that stock git would never make. None of it uses the server's own code.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { deflateSync } from 'node:zlib';
import type { TestServer } from '../support';

export const ZERO = '0'.repeat(40);
export const WHO = 'Test Author <author@example.com> 1700000000 +0000';
const TYPE_NUMBERS = { commit: 1, tree: 2, blob: 3, tag: 4 };

const sha1 = (...parts: (string | Buffer)[]) => parts.reduce((hash, part) => hash.update(part), createHash('sha1'));
export const pkt = (line: string) => (line.length + 4).toString(16).padStart(4, '0') + line;

/** Objects on their way into a pack. Strings hold one byte to a character. */
export class Pack {
  private readonly entries = new Map<string, Buffer>();

  add(type: keyof typeof TYPE_NUMBERS, content: string | Buffer) {
    const body = typeof content === 'string' ? Buffer.from(content, 'latin1') : content;
    const id = sha1(`${type} ${body.length}\0`, body).digest('hex');
    const header = [(TYPE_NUMBERS[type] << 4) | (body.length & 15)];
    for (let rest = body.length >> 4; rest > 0; rest >>= 7) {
      header[header.length - 1] |= 128;
      header.push(rest & 127);
    }
    this.entries.set(id, Buffer.concat([Buffer.from(header), deflateSync(body)]));
    return id;
  }

  /** A blob that is sent as a copy of the first bytes of another object, which the pack does not hold. */
  copyOf(base: string, baseBytes: number, content: string) {
    const delta = Buffer.from([baseBytes, content.length, 0x90, content.length]);
    const id = sha1(`blob ${content.length}\0`, content).digest('hex');
    this.entries.set(
      id,
      Buffer.concat([Buffer.from([0x70 | delta.length]), Buffer.from(base, 'hex'), deflateSync(delta)]),
    );
    return id;
  }

  /** Entries stay in the order given. */
  tree(...entries: [mode: string, name: string, id: string][]) {
    const encoded = entries.map(([mode, name, id]) => `${mode} ${name}\0${Buffer.from(id, 'hex').toString('latin1')}`);
    return this.add('tree', encoded.join(''));
  }

  oneFile(content: string | Buffer, name = 'file') {
    return this.tree(['100644', name, this.add('blob', content)]);
  }

  commit(tree: string, parents: string[] = [], { author = WHO, headers = '', message = 'Change\n' } = {}) {
    const links = parents.map((parent) => `parent ${parent}\n`).join('');
    return this.add('commit', `tree ${tree}\n${links}author ${author}\ncommitter ${author}\n${headers}\n${message}`);
  }

  /** Enough more objects that the server keeps the pack whole instead of unpacking it. */
  pad() {
    for (let index = 0; index < 100; index++) this.add('blob', `padding ${index}`);
    return this;
  }

  get bytes() {
    const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0');
    header.writeUInt32BE(this.entries.size, 8);
    const body = Buffer.concat([header, ...this.entries.values()]);
    return Buffer.concat([body, sha1(body).digest()]);
  }
}

/** Starts a request whose URL and headers go out exactly as given. */
export function begin(server: TestServer, method: string, path: string, headers: Record<string, string> = {}) {
  const { hostname, port } = new URL(server.url);
  const all = { Authorization: `Bearer ${server.secret()}`, ...headers };
  return request({ hostname, port, method, path, headers: all, agent: false }).on('error', () => {});
}

export async function answerTo(started: ReturnType<typeof begin>) {
  const [response] = await once(started, 'response');
  const body = await text(response);
  const refusal = /\(([A-Z_]{4,})\)|"code":"(\w+)"/.exec(body)?.slice(1).find(Boolean);
  const operationId = /operation (\w+)\n/.exec(body)?.[1];
  return {
    status: response.statusCode,
    headers: response.headers,
    body,
    refusal,
    operationId,
    ok: /ok refs/.test(body),
  };
}

export function post(server: TestServer, path: string, body: string | Buffer, headers?: Record<string, string>) {
  return answerTo(begin(server, 'POST', path, headers).end(body));
}

export function get(server: TestServer, path: string, headers?: Record<string, string>) {
  return answerTo(begin(server, 'GET', path, headers).end());
}

export interface RawPush {
  from?: string;
  to: string;
  ref?: string;
  pack?: Pack | Buffer;
}

export function pushBody({ from = ZERO, to, ref = 'refs/heads/main', pack = new Pack() }: RawPush) {
  const commands = `${pkt(`${from} ${to} ${ref}\0report-status side-band-64k\n`)}0000`;
  return Buffer.concat([Buffer.from(commands), pack instanceof Pack ? pack.bytes : pack]);
}

/** Pushes without asking for refs first, so no view is made and no client declines it. */
export function rawPush(server: TestServer, path: string, push: RawPush) {
  return post(server, `${path}.git/git-receive-pack`, pushBody(push));
}

/** Every file of the object store, and of the scratch directory where packs are checked. */
export function storedFiles({ dataDir }: TestServer) {
  return ['store.git/objects', 'scratch'].flatMap((name) => readdirSync(join(dataDir, name), { recursive: true }));
}
