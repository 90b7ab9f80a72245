// Compares two JSON Schemas, or two OpenAPI documents, by what they mean to a program written against the older one.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';

/** A program sends an input, so it must stay acceptable. It reads an output, so that must stay readable. */
type Direction = 'input' | 'output';

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems'];
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems'];

/** Replaces each `$ref` with its target. One that leads back into itself stands for any value. */
function inline(node, root = node, open: string[] = []) {
  if (typeof node !== 'object' || node === null) return node;
  if (Array.isArray(node)) return node.map((item) => inline(item, root, open));
  const { $ref, ...rest } = node;
  const own = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, inline(value, root, open)]));
  if ($ref === undefined || open.includes($ref)) return own;
  const target = $ref
    .split('/')
    .slice(1)
    .reduce((parent, key) => parent[key], root);
  return { ...inline(target, root, [...open, $ref]), ...own };
}

/** The alternatives that a schema allows, each with one type, or with none if it allows anything. */
function variantsOf({ anyOf, oneOf, allOf, ...schema }) {
  if (allOf) {
    const parts = [schema, ...allOf];
    const properties = Object.assign({}, ...parts.map((part) => part.properties));
    return variantsOf(
      Object.assign({}, ...parts, { properties, required: parts.flatMap((part) => part.required ?? []) }),
    );
  }
  if (anyOf ?? oneOf) return (anyOf ?? oneOf).flatMap((variant) => variantsOf({ ...schema, ...variant }));
  const values = 'const' in schema ? [schema.const] : schema.enum;
  // Each value is a variant, so that an enum and a union of constants compare equal.
  const each = values?.map((value) => ({ ...schema, value })) ?? [schema];
  return [schema.type].flat().flatMap((type) => each.map((variant) => ({ ...variant, type })));
}

/** Whether every value of the type `inner` is one of the type `outer`. */
const holds = (outer, inner) =>
  !outer.type || outer.type === inner.type || (outer.type === 'number' && inner.type === 'integer');

/** Judged on a seeded sample of the strings that the old pattern matches, so that a pattern may be reworded or widened. */
function acceptsAllOf(pattern: string, oldPattern = '^.*$') {
  if (pattern === oldPattern) return true;
  const sample = fc.sample(fc.stringMatching(new RegExp(oldPattern)), { seed: 1, numRuns: 1000 });
  return sample.every((text) => new RegExp(pattern).test(text));
}

function breaks(before, after, direction: Direction, at: string): string[] {
  if (after === undefined) return [`${at} has gone`];
  const [olds, news] = [variantsOf(before), variantsOf(after)];
  const isInput = direction === 'input';
  const found = olds.flatMap((old) => {
    if (!isInput && (old.type === 'null' || !old.type)) return [];
    const ofType = news.filter((now) => (isInput ? holds(now, old) : holds(old, now)));
    if (ofType.length === 0) return `${at} is no longer of type ${old.type ?? 'any'}`;
    const ofValue = ofType.filter((now) => !('value' in now) || ('value' in old ? now.value === old.value : !isInput));
    if (ofValue.length === 0) return `${at} no longer has ${'value' in old ? `the value ${old.value}` : 'every value'}`;
    return ofValue.map((now) => variantBreaks(old, now, direction, at)).sort((a, b) => a.length - b.length)[0];
  });
  const unexpected = isInput ? [] : news.filter((now) => !olds.some((old) => holds(old, now)));
  return [...new Set([...found, ...unexpected.map(({ type }) => `${at} may now be of type ${type ?? 'any'}`)])];
}

function variantBreaks(old, now, direction: Direction, at: string) {
  const found = Object.entries(old.properties ?? {}).flatMap(([name, field]) =>
    breaks(field, now.properties?.[name], direction, `${at}.${name}`),
  );
  for (const key of ['items', 'additionalProperties'])
    if (typeof old[key] === 'object') found.push(...breaks(old[key], now[key] ?? {}, direction, `${at}[]`));
  const requiredOnlyBy = (one, other) => (one.required ?? []).filter((name) => !other.required?.includes(name));
  const changed = (key: string) =>
    `${at} has changed its ${key} from ${JSON.stringify(old[key])} to ${JSON.stringify(now[key])}`;

  if (direction === 'output') {
    const optional = requiredOnlyBy(old, now).filter((name) => now.properties?.[name]);
    const format = old.format && old.format !== now.format ? [changed('format')] : [];
    return [...found, ...optional.map((name) => `${at}.${name} may now be absent`), ...format];
  }
  const stricter = [
    ...LOWER_BOUNDS.filter((key) => now[key] > (old[key] ?? -Infinity)),
    ...UPPER_BOUNDS.filter((key) => now[key] < (old[key] ?? Infinity)),
    ...(now.format && now.format !== old.format ? ['format'] : []),
    ...(now.pattern && !acceptsAllOf(now.pattern, old.pattern) ? ['pattern'] : []),
    ...(now.additionalProperties === false && old.additionalProperties !== false ? ['additionalProperties'] : []),
    ...('default' in old && !isDeepStrictEqual(old.default, now.default) ? ['default'] : []),
  ];
  return [
    ...found,
    ...requiredOnlyBy(now, old).map((name) => `${at}.${name} is now required`),
    ...stricter.map(changed),
  ];
}

/** One sentence for each thing that has gone or changed. An addition is none. */
export function schemaBreaks(before, after, direction: Direction, at: string) {
  return breaks(inline(before), inline(after), direction, at);
}

/** By `METHOD /whole/path/{}`, since the name of a path's parameter reaches no request. */
export function routesOf(document) {
  const { servers, paths } = inline(document);
  const routes = new Map();
  for (const [path, { parameters: shared = [], ...methods }] of Object.entries<Record<string, never>>(paths)) {
    for (const [method, route] of Object.entries<{ parameters?: { name: string; in: string }[] }>(methods)) {
      const parameters = [...shared, ...(route.parameters ?? [])].map((one) =>
        one.in === 'path' ? { ...one, name: path.split('/').indexOf(`{${one.name}}`) } : one,
      );
      const name = `${method.toUpperCase()} ${servers?.[0].url ?? ''}${path.replace(/\{\w+\}/g, '{}')}`;
      routes.set(name, { ...route, parameters });
    }
  }
  return routes;
}

function parameterSchema({ parameters }) {
  const nameOf = (parameter) => `${parameter.in}:${parameter.name}`;
  return {
    type: 'object',
    properties: Object.fromEntries(parameters.map((parameter) => [nameOf(parameter), parameter.schema])),
    required: parameters.filter(({ required }) => required).map(nameOf),
  };
}

function contentBreaks(before, after, direction: Direction, at: string) {
  return Object.entries<{ schema?: object }>(before?.content ?? {}).flatMap(([type, { schema = {} }]) =>
    after?.content?.[type]
      ? breaks(schema, after.content[type].schema ?? {}, direction, at)
      : `${at} as ${type} has gone`,
  );
}

export function routeBreaks(before, after): string[] {
  const today = routesOf(after);
  return [...routesOf(before)].flatMap(([name, old]) => {
    const now = today.get(name);
    if (!now) return `${name} has gone`;
    const noBody = { content: { 'application/json': { schema: { type: 'object' } } } };
    return [
      ...breaks(parameterSchema(old), parameterSchema(now), 'input', `${name} parameters`),
      ...contentBreaks(old.requestBody ?? (now.requestBody && noBody), now.requestBody, 'input', `${name} body`),
      ...Object.keys(old.responses).flatMap((status) =>
        now.responses[status]
          ? contentBreaks(old.responses[status], now.responses[status], 'output', `${name} ${status}`)
          : `${name} ${status} has gone`,
      ),
    ];
  });
}

/** The narrowest schema of fields and types that all these JSON values fit. */
export function schemaOf(values: unknown[]) {
  const typeOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
  const anyOf = [...new Set(values.map(typeOf))].map((type) => {
    const alike = values.filter((value) => typeOf(value) === type) as object[];
    if (type === 'array') return { type, items: schemaOf(alike.flat()) };
    if (type !== 'object') return { type };
    const names = [...new Set(alike.flatMap(Object.keys))];
    const having = (name: string) => alike.filter((one) => name in one).map((one) => one[name]);
    const properties = Object.fromEntries(names.map((name) => [name, schemaOf(having(name))]));
    return { type, properties, required: names.filter((name) => having(name).length === alike.length) };
  });
  return anyOf.length > 0 ? { anyOf } : {};
}
