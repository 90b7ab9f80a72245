import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Rules, type Budget, type Rule } from '../../core/files/patterns';
import {
  ATTRIBUTES_FILE,
  attributesOf,
  IGNORE_FILE,
  parseAttributes,
  parseIgnore,
  type Assignments,
  type Attributes,
  type AttributesFile,
  type Macros,
} from '../../core/files/rule-files';
import type { Oid } from '../../core/oid';
import type { ByteString } from '../../core/text';
import { readBody } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { findFile, type Tree } from '../../git/tree';

const STEPS_TO_PARSE_A_BYTE = 100;

interface Parsed<File> {
  file: File;
  bytes: number;
}

/** Every push to a directory meets the same few files above it. */
const BOUNDS = { max: 256, maxSize: 256 * 1024, sizeCalculation: ({ bytes }: Parsed<unknown>) => bytes + 1 };
const ATTRIBUTES = { cache: new LRUCache<Oid, Parsed<AttributesFile>>(BOUNDS), parse: parseAttributes };
const IGNORES = { cache: new LRUCache<Oid, Parsed<Rule<boolean>[]>>(BOUNDS), parse: parseIgnore };

/** Reads rule files for one change, within its budget. */
export class RuleReader {
  private readonly paidFor = new Set<Oid>();

  constructor(
    private readonly store: ObjectStore,
    readonly budget: Budget,
  ) {}

  async read<File>(
    id: Oid,
    { cache, parse }: { cache: LRUCache<Oid, Parsed<File>>; parse: (content: ByteString) => File },
  ): Promise<File> {
    const cached = cache.get(id);
    const bytes = cached?.bytes ?? (await this.store.info([id]))[0]?.size ?? 0;
    // A file costs the same whether or not an earlier push left it in the cache, so a repeat gets the same answer.
    if (!cached || !this.paidFor.has(id)) this.budget.spend(bytes * STEPS_TO_PARSE_A_BYTE);
    this.paidFor.add(id);
    const file = cached?.file ?? parse((await readBody(this.store, id, 'blob')).toString('latin1'));
    cache.set(id, { file, bytes });
    return file;
  }
}

interface State {
  attributes: Rules<Assignments>;
  ignores: Rules<boolean>;
  macros: Macros;
  /** The pattern that ignores this directory or one above. Nothing inside can be taken back. */
  ignoredBy?: ByteString;
}

/** What one clone's git makes of the files of one directory: the rules from the top of that clone down to it. */
export class RulesInForce {
  private constructor(
    private readonly reader: RuleReader,
    private readonly state: State,
    private readonly isTop = false,
  ) {}

  static atTop(reader: RuleReader): RulesInForce {
    const { budget } = reader;
    const { macros } = parseAttributes('');
    return new RulesInForce(reader, { attributes: new Rules(budget), ignores: new Rules(budget), macros }, true);
  }

  get isEmpty(): boolean {
    const { attributes, ignores, ignoredBy } = this.state;
    return attributes.isEmpty && ignores.isEmpty && ignoredBy === undefined;
  }

  /** Within one clone, the same key gives the same answers, here and below. */
  get key(): string {
    const { attributes, ignores, ignoredBy } = this.state;
    if (this.isEmpty) return '';
    return createHash('sha1')
      .update(`${attributes.key}|${ignores.key}|${ignoredBy !== undefined}`)
      .digest('base64');
  }

  /** Adds the directory's own rule files. */
  async withFilesOf(tree: Tree): Promise<RulesInForce> {
    const state = { ...this.state };
    const [attributes, ignores] = [findFile(tree, ATTRIBUTES_FILE), findFile(tree, IGNORE_FILE)];
    if (attributes) {
      const { rules, macros } = await this.reader.read(attributes, ATTRIBUTES);
      state.attributes = state.attributes.plus(attributes, rules);
      if (this.isTop) state.macros = macros;
    }
    if (ignores) state.ignores = state.ignores.plus(ignores, await this.reader.read(ignores, IGNORES));
    return new RulesInForce(this.reader, state);
  }

  enter(name: ByteString): RulesInForce {
    const { attributes, ignores, macros } = this.state;
    const ignoredBy = this.ignoredBy(name, true);
    return new RulesInForce(this.reader, {
      attributes: attributes.enter(name),
      ignores: ignores.enter(name),
      macros,
      ignoredBy,
    });
  }

  /** The pattern that ignores an entry of this directory, if one does. */
  ignoredBy(name: ByteString, isDirectory = false): ByteString | undefined {
    if (this.state.ignoredBy !== undefined) return this.state.ignoredBy;
    const [strongest] = this.state.ignores.matching(name, isDirectory);
    return strongest?.meaning ? strongest.pattern : undefined;
  }

  attributesOf(name: ByteString): Attributes {
    const { attributes, macros } = this.state;
    return attributesOf(attributes.matching(name, false), macros, (steps) => this.reader.budget.spend(steps));
  }
}
