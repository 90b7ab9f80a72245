import { EMPTY_TREE, type Oid } from '../../core/oid';
import { childOf, covers, namesOf, nestedTooDeep, type RepoPath } from '../../core/paths';
import { Automaton, type Position } from '../../core/policy/automaton';
import type { Policy } from '../../core/policy/document';
import { compileGlob } from '../../core/policy/glob';
import { RefusedError } from '../../core/refusal';
import { MOST_SIGHTINGS, tooLargeToSearch, type Credential, type Sighting } from '../../core/secrets';
import { printable, toBytes, type ByteString } from '../../core/text';
import { parseCommit } from '../../git/commit';
import { readBody } from '../../git/object';
import type { Quarantine } from '../../git/quarantine';
import { kindOf, treeIdOf, type TreeEntry } from '../../git/tree';
import { diffFromAll } from '../../git/tree-paths';
import { breathe } from '../../runtime/breathe';
import { findCredentials } from '../../runtime/secretlint';
import type { Limits } from '../../runtime/settings';

/** A merge's file is compared with this many of its parents' versions. */
const MOST_EARLIER_VERSIONS = 2;

/** One policy that denies secrets, as it stands in one directory. */
interface Guard {
  policy: RepoPath;
  /** The names that still lead down to the policy's own directory. */
  ahead: ByteString[];
  allowed: Automaton;
  position: Position;
}

type Place = Omit<Sighting, keyof Credential>;

/** The policies as they stand one directory further down. Those that cannot apply there are left out. */
function enter(guards: Guard[], name: ByteString): Guard[] {
  return guards.flatMap((guard) => {
    const { ahead, allowed, position } = guard;
    if (ahead.length > 0) return ahead[0] === name ? { ...guard, ahead: ahead.slice(1) } : [];
    return { ...guard, position: allowed.read(position, `${name}/`) };
  });
}

function denierOf(guards: Guard[], name: ByteString): RepoPath | undefined {
  const denies = ({ ahead, allowed, position }: Guard): boolean =>
    ahead.length === 0 && allowed.read(position, name).matched.length === 0;
  return guards.find(denies)?.policy;
}

const hasContent = (entry?: TreeEntry): entry is TreeEntry =>
  entry !== undefined && ['file', 'symlink'].includes(kindOf(entry));

/** Searches what commits of one directory add. Past a limit it throws a `RefusedError`, or the signal's reason. */
export class SecretScan {
  readonly sightings: Sighting[] = [];
  private readonly guards: Guard[];
  /** A change that comes up again under the same rules is skipped, since a few trees can name billions of paths. */
  private readonly seen = new Set<string>();
  /** The policy that covers the commit at hand, and so its message. */
  private covering?: RepoPath;

  constructor(
    private readonly objects: Quarantine,
    private readonly limits: Limits,
    private readonly path: RepoPath,
    policies: Policy[],
    private readonly signal: AbortSignal,
  ) {
    const atRoot = policies.map(({ path: policy, document: { secretsAllowed = [] } }) => {
      const allowed = new Automaton(secretsAllowed.map((glob) => compileGlob(glob, 0, { covering: true })));
      return { policy, ahead: namesOf(policy), allowed, position: allowed.start };
    });
    this.guards = namesOf(path).reduce(enter, atRoot);
  }

  get isFull(): boolean {
    return this.sightings.length >= MOST_SIGHTINGS;
  }

  async commit(id: Oid): Promise<void> {
    const { tree, parents, message } = parseCommit(await readBody(this.objects, id, 'commit'));
    const before = new Set<Oid>(parents.length === 0 ? [EMPTY_TREE] : []);
    for (const parent of new Set(parents)) before.add(parseCommit(await readBody(this.objects, parent, 'commit')).tree);
    this.covering = undefined;
    await this.walk(id, [...before], tree, this.guards, toBytes(childOf(this.path, '')), 0);
    await this.message(id, Buffer.from(message, 'latin1'));
  }

  async tag(id: Oid): Promise<void> {
    const body = await readBody(this.objects, id, 'tag');
    await this.message(id, body.subarray(body.indexOf('\n\n') + 2));
  }

  /** A tagged tree stands for the directory. A tagged blob has no name, so no glob allows it. */
  async content({ id, type }: { id: Oid; type: 'tree' | 'blob' }): Promise<void> {
    if (type === 'tree') return this.walk(id, [EMPTY_TREE], id, this.guards, toBytes(childOf(this.path, '')), 0);
    const policy = this.guards[0]?.policy;
    if (policy)
      await this.file({ id, name: id }, [], { commit: id, file: childOf(this.path, '(a tagged blob)'), policy });
  }

  async message(commit: Oid, content: Buffer): Promise<void> {
    const policy = this.guards.find((guard) => covers(guard.policy, this.path))?.policy ?? this.covering;
    if (!policy) return;
    this.note(await findCredentials({ name: 'message', content, earlier: [] }, this.signal), {
      commit,
      file: null,
      policy,
    });
  }

  private async walk(
    commit: Oid,
    before: Oid[],
    after: Oid,
    guards: Guard[],
    prefix: ByteString,
    depth: number,
  ): Promise<void> {
    if (after === EMPTY_TREE || guards.length === 0) return;
    if (depth > this.limits.nesting) throw new RefusedError(nestedTooDeep(this.limits.nesting));
    this.covering ??= guards.find(({ ahead }) => ahead.length === 0)?.policy;
    const rules = guards.map(({ policy, ahead, position }) => [policy, ahead.length, position.id]);
    if (!this.isFirst([before, after, rules].join())) return;
    for (const { name, before: was, after: entry } of await diffFromAll(this.objects, before, after)) {
      await breathe();
      this.signal.throwIfAborted();
      if (this.isFull) return;
      if (hasContent(entry)) {
        const [policy, earlier] = [denierOf(guards, name), was.filter(hasContent).map(({ id }) => id)];
        if (policy) await this.file(entry, earlier, { commit, file: printable(prefix + name), policy });
      } else {
        await this.walk(
          commit,
          was.map(treeIdOf),
          treeIdOf(entry),
          enter(guards, name),
          `${prefix}${name}/`,
          depth + 1,
        );
      }
    }
  }

  private async file(
    { id, name }: Pick<TreeEntry, 'id' | 'name'>,
    earlierIds: Oid[],
    place: Place & { file: string },
  ): Promise<void> {
    const { objects, limits, signal } = this;
    if (earlierIds.includes(id) || !this.isFirst([id, name, earlierIds].join())) return;
    if ((await objects.sizeOf(id)) > limits.scanBytes)
      throw new RefusedError(tooLargeToSearch(place.file, limits.scanBytes));
    const content = await readBody(objects, id, 'blob');
    if ((await findCredentials({ name, content, earlier: [] }, signal)).length === 0) return;
    const earlier: Buffer[] = [];
    for (const one of earlierIds.slice(0, MOST_EARLIER_VERSIONS)) {
      if ((await objects.sizeOf(one)) <= limits.scanBytes) earlier.push(await readBody(objects, one, 'blob'));
    }
    this.note(await findCredentials({ name, content, earlier }, signal), place);
  }

  private isFirst(key: string): boolean {
    return !this.seen.has(key) && Boolean(this.seen.add(key));
  }

  private note(found: Credential[], place: Place): void {
    const room = MOST_SIGHTINGS - this.sightings.length;
    this.sightings.push(...found.slice(0, room).map((credential) => ({ ...credential, ...place })));
  }
}
