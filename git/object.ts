import { createHash, hash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { ZERO, type Oid } from '../core/oid';

export type ObjectType = 'commit' | 'tree' | 'blob' | 'tag';

export interface GitObject {
  type: ObjectType;
  body: Buffer;
}

export interface ObjectReader {
  /** Undefined if there is no such object. It may come from a cache, so it does not prove the object is stored. */
  read(id: Oid): Promise<GitObject | undefined>;
}

export class MissingObjectError extends Error {
  constructor(
    readonly id: Oid,
    readonly expected: ObjectType,
  ) {
    super(`${expected} ${id} is missing`);
  }
}

export async function readBody(objects: ObjectReader, id: Oid, type: ObjectType): Promise<Buffer> {
  const object = await objects.read(id);
  if (object?.type !== type) throw new MissingObjectError(id, type);
  return object.body;
}

function headerOf({ type, body }: GitObject): Buffer {
  return Buffer.from(`${type} ${body.length}\0`);
}

/** Below this, copying a body behind its header costs less than a hash that takes them one by one. */
const COPIED_BYTES = 2048;

export function idOf(object: GitObject): Oid {
  if (object.body.length < COPIED_BYTES) return hash('sha1', Buffer.concat([headerOf(object), object.body]));
  return createHash('sha1').update(headerOf(object)).update(object.body).digest('hex');
}

/** The object that an annotated tag names. */
export function targetOfTag(body: Buffer): Oid {
  return body.toString('latin1', 'object '.length, 'object '.length + ZERO.length).toLowerCase();
}

/** New objects, readable at once and stored later or never. */
export class Drafts implements ObjectReader {
  readonly objects = new Map<Oid, GitObject>();

  constructor(private readonly below: ObjectReader) {}

  async read(id: Oid): Promise<GitObject | undefined> {
    return this.objects.get(id) ?? this.below.read(id);
  }

  add(type: ObjectType, body: Buffer): Oid {
    const id = idOf({ type, body });
    this.objects.set(id, { type, body });
    return id;
  }

  adopt(other: Drafts): void {
    for (const [id, object] of other.objects) this.objects.set(id, object);
  }
}

/** The content of an object's own file. */
export function encodeLoose(object: GitObject): Buffer {
  return deflateSync(Buffer.concat([headerOf(object), object.body]), { level: 1 });
}
