import { createHash } from 'node:crypto';
import type { Writable } from 'node:stream';
import { refusal, type Refusal } from '../core/refusal';
import { oneLine, type ByteString } from '../core/text';
import { failpoint } from '../runtime/failpoints';
import { isDiskFull } from '../runtime/files';
import type { Copy, Exit } from './clone-cache';
import { DISK_FULL } from './ingest';
import { ProtocolError } from './pkt-line';
import { GitError, startGit, type GitOptions } from './process';
import { withRefs, type RefList } from './refs';
import { Spool } from './spool';
import type { ObjectStore } from './store';

export interface FetchRequest {
  body: Buffer;
  /** The body's first section: all of a request in protocol 2, and the wants in protocol 0. */
  lines: ByteString[];
  version: 0 | 2;
}

const CONFIG = {
  // The tip may move between a client's two requests, and a squash's originals are fetched by id.
  'uploadpack.allowAnySHA1InWant': 'true',
  'uploadpack.allowFilter': 'true',
  'pack.windowMemory': '32m',
  'pack.deltaCacheSize': '16m',
};

// How git begins its last words when the client is at fault. Anything else is a fault of the server's.
const GARBLED =
  /^(protocol error|expected (SHA1|flush)|unexpected line|unknown (capability|object format)|invalid (command|shallow|deepen)|no command requested|command '.*' requested after|mismatched object format|the remote end hung up|filtering capability not)/i;
const UNANSWERABLE =
  /^(ambiguous deepen-not|deepen-not is not a ref|deepen and deepen-since|no commits selected|invalid filter-spec|expected 'tree:|sparse:path filters)/;
/** Git has sent the client an `ERR` packet of its own. */
const ANSWERED = /^(not our ref|filter '.*' not supported|tree filter allows)/;

/** Streams git's answer to one fetch request, and leaves `output` open. The caller passes a refusal on to the client. */
export async function uploadPack(
  store: ObjectStore,
  list: RefList,
  request: FetchRequest,
  output: Writable,
): Promise<Refusal | undefined> {
  const isClone = !request.body.includes('0032have ');
  const key = isClone ? cloneKey(list, request) : undefined;
  const lane = isClone ? store.lanes.long : store.lanes.reads;
  // Of identical clones that come together, the first to get its turn asks git. The others give theirs up, once, and wait.
  for (let mayYield = true; ; mayYield = false) {
    if (key && (await store.clones.send(key, output))) return undefined;
    const outcome = await Spool.serve(store, lane, output, async (spool) =>
      key && mayYield && store.clones.has(key) ? 'yielded' : askGit(store, list, request, spool, key),
    );
    if (outcome !== 'yielded') return outcome;
  }
}

/** With a key, the clone cache knows of this answer before anything is awaited. */
async function askGit(
  store: ObjectStore,
  list: RefList,
  request: FetchRequest,
  spool: Spool,
  key?: string,
): Promise<Refusal | undefined> {
  const ask = async ({ gitDir = store.gitDir, env }: GitOptions, copy?: Copy): Promise<Exit> => {
    const git = startGit(['upload-pack', '--stateless-rpc', '--', gitDir], {
      config: CONFIG,
      env: { ...env, GIT_PROTOCOL: `version=${request.version}` },
    });
    await failpoint('fetch.started');
    git.child.stdin.end(request.body);
    return spool.takeFrom(git, copy);
  };
  const askWithRefs = (copy?: Copy): Promise<Exit> => withRefs(store, list, (refs) => ask(refs, copy));
  try {
    return explain(await (key ? store.clones.keep(key, askWithRefs) : askWithRefs()));
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    // There is no room even for the refs. A client names what it wants by id, so most requests can do without them.
    return request.lines.some((line) => /^deepen-not |\bdeepen-relative\b/.test(line))
      ? DISK_FULL
      : explain(await ask({}));
  }
}

/** Names a request whose answer is worth keeping: one for the tips of refs, as every clone is. */
function cloneKey(list: RefList, { body, lines, version }: FetchRequest): string | undefined {
  const tips = new Set(list.refs.map(({ id }) => id));
  const wants = lines.flatMap((line) => /^want (\w+)/.exec(line)?.[1] ?? []);
  if (!wants.every((id) => tips.has(id))) return undefined;
  return createHash('sha256')
    .update(JSON.stringify([version, list]))
    .update(body)
    .digest('hex');
}

function explain(result: Exit): Refusal | undefined {
  if (result.exitCode === 0) return undefined;
  const [, words = ''] = (result.exitCode === 128 && /^fatal: (?:git upload-pack: )?(.*)/m.exec(result.stderr)) || [];
  if (ANSWERED.test(words)) return undefined;
  if (UNANSWERABLE.test(words)) {
    const hint = 'Check its --shallow and --filter options. To see the refs: git ls-remote';
    return refusal('FETCH_REFUSED', `Git cannot answer this fetch: ${oneLine(words)}.`, hint);
  }
  throw GARBLED.test(words) ? new ProtocolError(oneLine(words)) : new GitError('upload-pack', result);
}
