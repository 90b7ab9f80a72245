import { parse } from 'yaml';
import { z } from 'zod';
import { UserError } from '../../core/user-error';
import { overlay, readYaml, validate, type Tree } from './document';
import { settingsSchema, type Settings } from './schema';

export type { Limits, Settings } from './schema';

/** Variables that belong to the client commands or to tests, or that name the file itself. */
const NOT_SETTINGS = ['TRUNKLINE_URL', 'TRUNKLINE_TOKEN', 'TRUNKLINE_CONFIG', 'TRUNKLINE_FAILPOINTS'];
const ALIASES: Record<string, string> = {
  DATABASE_URL: 'TRUNKLINE_DATABASE_URL',
  TRUNKLINE_AUTH: 'TRUNKLINE_AUTH_MODE',
};

interface Leaf {
  keys: string[];
  isText: boolean;
}

/** Flags win over variables, and variables over the file. */
export function loadSettings(flags: Tree, file = process.env.TRUNKLINE_CONFIG, env = process.env): Settings {
  const fromFile = file ? readYaml(file) : {};
  return validate(settingsSchema, overlay(fromFile, ...fromVariables(env, fromFile), flags), 'setting');
}

/** `limits.packBytes` is TRUNKLINE_LIMITS_PACK_BYTES. */
export function settingVariables(): Map<string, Leaf> {
  const leaves = leavesOf(z.toJSONSchema(settingsSchema, { io: 'input' }), []);
  const nameOf = ({ keys }: Leaf): string => `TRUNKLINE_${keys.join('_').replace(/[A-Z]/g, '_$&').toUpperCase()}`;
  return new Map(leaves.map((leaf) => [nameOf(leaf), leaf]));
}

function leavesOf(node: z.core.JSONSchema.JSONSchema, keys: string[]): Leaf[] {
  if (!node.properties) return [{ keys, isText: node.type === 'string' }];
  return Object.entries(node.properties).flatMap(([key, child]) =>
    typeof child === 'object' ? leavesOf(child, [...keys, key]) : [],
  );
}

function fromVariables(env: NodeJS.ProcessEnv, fromFile: Tree): Tree[] {
  const known = settingVariables();
  const mentions = JSON.stringify([fromFile, env]);
  // Sorted, so that a full name wins over its alias.
  return Object.keys(env)
    .sort()
    .flatMap((name) => {
      const text = env[name]?.trim();
      const leaf = known.get(ALIASES[name] ?? name);
      if (!text) return [];
      if (leaf) return [leaf.keys.reduceRight((inner, key) => ({ [key]: inner }), valueOf(name, text, leaf)) as Tree];
      const holdsSecret = mentions.includes(`\${env:${name}}`);
      if (!name.startsWith('TRUNKLINE_') || NOT_SETTINGS.includes(name) || holdsSecret) return [];
      throw new UserError(`Wrong setting: the variable ${name} matches no setting`);
    });
}

function valueOf(name: string, text: string, leaf: Leaf): unknown {
  try {
    return leaf.isText ? text : parse(text);
  } catch {
    throw new UserError(`Wrong setting: ${name} takes a value written in YAML or JSON`);
  }
}
