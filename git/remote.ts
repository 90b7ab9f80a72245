import { ZERO, type Oid } from '../core/oid';
import { MAIN, type RefCommand } from '../core/push';
import { fromBytes, oneLine, type ByteString } from '../core/text';
import { tryGit, type GitResult } from './process';
import { withRefs } from './refs';
import type { ObjectStore } from './store';

export interface RemoteAddress {
  url: string;
  user: string;
  secret: string;
}

const LONGEST_REASON = 300;

/** Another Git server, over HTTP. What goes wrong there is given as a reason, which never holds the secret. */
export class Remote {
  private readonly credentials: string;

  constructor(
    private readonly store: ObjectStore,
    private readonly address: RemoteAddress,
    private readonly signal: AbortSignal,
  ) {
    this.credentials = Buffer.from(`${address.user}:${address.secret}`).toString('base64');
  }

  /** Its branches and tags. */
  async list(): Promise<Map<ByteString, Oid> | string> {
    const result = await this.git(['ls-remote', '--heads', '--tags', '--refs', '--', this.address.url]);
    if (result.exitCode !== 0) return this.reasonOf(result);
    const lines = result.stdout.toString('latin1').split('\n').filter(Boolean);
    return new Map(lines.map((line) => [line.slice(ZERO.length + 1), line.slice(0, ZERO.length)]));
  }

  /** Moves each ref only if it is still at its old id. Gives those that moved. */
  async push(commands: RefCommand[]): Promise<{ moved: RefCommand[]; reason?: string }> {
    const orNone = (id: Oid): string => (id === ZERO ? '' : id);
    const result = await this.git([
      ...['push', '--porcelain'],
      ...commands.map(({ ref, oldId }) => `--force-with-lease=${fromBytes(ref)}:${orNone(oldId)}`),
      ...['--', this.address.url],
      ...commands.map(({ ref, newId }) => `${orNone(newId)}:${fromBytes(ref)}`),
    ]);
    const lines = result.stdout.toString('latin1').matchAll(/^[ +*=-]\t[^:\t]*:([^\t]+)\t/gm);
    const taken = new Set([...lines].map(([, ref]) => ref));
    const moved = commands.filter(({ ref }) => taken.has(ref));
    return { moved, reason: moved.length < commands.length ? this.reasonOf(result) : undefined };
  }

  private git(args: string[]): Promise<GitResult> {
    const config = {
      'http.extraHeader': `Authorization: Basic ${this.credentials}`,
      'http.followRedirects': 'false',
      'http.lowSpeedLimit': '1',
      'http.lowSpeedTime': String(Math.ceil(this.store.settings.limits.silenceSeconds)),
      'pack.threads': '1',
      'pack.windowMemory': '32m',
    };
    return withRefs(this.store, { head: MAIN, refs: [] }, (scratch) =>
      tryGit(args, { ...scratch, config, signal: this.signal }),
    );
  }

  private reasonOf({ stdout, stderr }: GitResult): string {
    // Git asks for a password once the header has been refused.
    if (/could not read Username|Authentication failed/.test(stderr))
      return 'the remote refused the user or the secret';
    const [, ref, why] = /^!\t[^:\t]*:([^\t]+)\t(.*)/m.exec(stdout.toString()) ?? [];
    const text = ref ? `${ref}: ${why}` : (/^fatal: (.*)/m.exec(stderr)?.[1] ?? stderr);
    const hidden = text.replaceAll(this.credentials, '(secret)').replaceAll(this.address.secret, '(secret)');
    return oneLine(hidden).slice(0, LONGEST_REASON);
  }
}
