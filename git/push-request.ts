import { isOid, type Oid } from '../core/oid';
import type { RefCommand } from '../core/push';
import { fromBytes } from '../core/text';
import type { ByteReader } from './byte-reader';
import { ProtocolError, readSection } from './pkt-line';

/** What a client sends to receive-pack before its pack. */
export interface PushRequest {
  /** Empty for the probe that git sends before a large push. */
  commands: RefCommand[];
  capabilities: string[];
  options: string[];
  /** Where a shallow clone's history ends. The server must hold whatever lies behind that. */
  shallow: Oid[];
}

// eslint-disable-next-line no-control-regex -- a ref name holds no control character or space
const COMMAND = /^([0-9a-f]{40}) ([0-9a-f]{40}) ([^\x00-\x20\x7f]{1,1024})(?:\0(.*))?$/s;

export async function readPushRequest(reader: ByteReader, maxBytes: number): Promise<PushRequest> {
  const request: PushRequest = { commands: [], capabilities: [], options: [], shallow: [] };
  for (const line of await readSection(reader, maxBytes)) {
    if (line.startsWith('shallow ')) {
      request.shallow.push(...line.split(' ').filter(isOid));
      continue;
    }
    const [, oldId, newId, ref, capabilities] = COMMAND.exec(line) ?? [];
    if (!oldId || !newId || !ref) throw new ProtocolError('a command is not "<old id> <new id> <ref>" with SHA-1 ids');
    request.commands.push({ oldId, newId, ref });
    if (capabilities) request.capabilities = capabilities.split(' ');
  }
  if (request.capabilities.includes('push-options')) {
    request.options = (await readSection(reader, maxBytes)).map(fromBytes);
  }
  return request;
}
