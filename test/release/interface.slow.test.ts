import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { loadSettings } from '../../runtime/settings';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { run, scratch, TestServer } from '../support';
import { BUILD_TIMEOUT_MS, RELEASES, TODAY, type Version } from './releases';
import { routeBreaks, routesOf, schemaBreaks, schemaOf } from './schemas';
import { call } from './support';
import { TOKENS, Tour } from './tour';

const HELP_TIMEOUT_MS = 5 * 60_000;

/** The text of all the files below a folder that have this ending, but for the benchmark's. */
function textOf({ root }: Version, folder: string, ending: string) {
  return readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending) && !name.startsWith('bench/'))
    .map((name) => readFileSync(join(root, folder, name), 'utf8'))
    .join('\n');
}

const captures = (text: string, pattern: RegExp) => [...new Set([...text.matchAll(pattern)].map(([, one]) => one))];
const VARIABLE = /^(TRUNKLINE_|TEMPORAL_|DATABASE_URL$)/;
const capitalsInManual = (version: Version) => captures(textOf(version, 'docs', '.md'), /`([A-Z][A-Z_]{3,})`/g);

/** A code is a word in capitals that the manual names and the program holds as a string. */
function codesOf(version: Version) {
  const strings = captures(textOf(version, 'dist', '.js'), /['"]([A-Z_]+)['"]/g);
  return capitalsInManual(version).filter((word) => strings.includes(word) && !VARIABLE.test(word));
}

/** What `--help` shows of a command and of those below it: a line for each name, flag, choice and default. */
async function usageOf(version: Version, words: string[] = []): Promise<string[]> {
  const { stdout } = await version.cli([...words, '--help']);
  const command = ['trunkline', ...words].join(' ');
  const unwrapped = stdout.replace(/\n {3,}/g, ' ');
  const operands = /^Usage: .*/.exec(stdout)[0].match(/<.+?>|\[(?!options|command\]).+?\]/g) ?? [];
  const lines = [
    `${command} needs ${operands.filter((operand) => operand.startsWith('<')).length} arguments`,
    ...operands.map(
      (operand, index) => `${command} takes argument ${index + 1}${operand.includes('...') ? '...' : ''}`,
    ),
  ];
  for (const [, names, value = '', help] of unwrapped.matchAll(/^ {2}((?:-\w, )?--[\w-]+)( [<[]\S+)?(.*)/gm)) {
    const choices = /choices: ((?:"[^"]*"(?:, )?)+)/.exec(help)?.[1].match(/"[^"]*"/g) ?? [];
    // A default of several words is a description, whose wording may change.
    const fallback = /default: \S+(?=\))/.exec(help) ?? [];
    for (const name of names.split(', '))
      lines.push(
        ...['', ...choices, ...fallback].map((detail) =>
          `${command} ${name}${value.replace(/[\w-]+/g, 'value')} ${detail}`.trim(),
        ),
      );
  }
  for (const names of captures(/^Commands:\n(.+\n)+/m.exec(unwrapped)?.[0] ?? '', /^ {2}(?!help\b)(\S+)/gm)) {
    lines.push(...names.split('|').map((name) => `${command} ${name}`));
    lines.push(...(await usageOf(version, [...words, names.split('|')[0]])));
  }
  return lines;
}

async function settingsSchemaOf({ root }: Version) {
  const schema =
    "require('zod').toJSONSchema(require('./dist/runtime/settings/schema').settingsSchema, { io: 'input' })";
  const { stdout, stderr } = await run(process.execPath, ['--print', `JSON.stringify(${schema})`], { cwd: root });
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

/** What today's code makes of one variable: the settings, or its complaint with the variable's name left out. */
function effectOf(name: string) {
  try {
    const env = { [name]: '7' };
    return JSON.stringify([loadSettings({}, '', env), loadTemporalSettings(undefined, env)]);
  } catch (error) {
    return error.message.replace(name, '');
  }
}

const missingFrom = (now: string[], before: string[]) => before.filter((one) => !now.includes(one));

describe.each(RELEASES)('a program written against %s', (_, release) => {
  beforeAll(() => release.build(), BUILD_TIMEOUT_MS);

  test(
    'finds every command, argument and flag',
    async () => {
      const [before, now] = await Promise.all([usageOf(release), usageOf(TODAY)]);

      expect(before).toEqual(expect.arrayContaining(['trunkline token mint', 'trunkline serve --auth <value> "none"']));
      expect(missingFrom(now, before)).toEqual([]);
    },
    HELP_TIMEOUT_MS,
  );

  test('finds every setting, with its default and all the values that it took', async () => {
    const [before, now] = await Promise.all([settingsSchemaOf(release), settingsSchemaOf(TODAY)]);

    expect(schemaBreaks(before, now, 'input', 'settings')).toEqual([]);
  });

  test('finds every key of temporal.yaml', () => {
    const [before, now] = [release, TODAY].map(({ root }) =>
      schemaOf([parse(readFileSync(join(root, 'temporal.yaml'), 'utf8'))]),
    );

    expect(schemaBreaks(before, now, 'output', 'temporal.yaml')).toEqual([]);
    expect(() => loadTemporalSettings(join(release.root, 'temporal.yaml'), {})).not.toThrow();
  });

  test('finds every variable', () => {
    const variables = capitalsInManual(release).filter((word) => VARIABLE.test(word));
    const [unknown, ignored] = [effectOf('TRUNKLINE_NO_SUCH_SETTING'), effectOf('NO_SUCH_SETTING')];
    const notSettings = ['TRUNKLINE_URL', 'TRUNKLINE_TOKEN', 'TRUNKLINE_CONFIG', 'TRUNKLINE_FAILPOINTS'];
    const unread = variables.filter((name) =>
      notSettings.includes(name) ? effectOf(name) === unknown : [unknown, ignored].includes(effectOf(name)),
    );

    expect(variables).toContain('TRUNKLINE_LIMITS_PACK_BYTES');
    expect(unread).toEqual([]);
  });

  test('finds every refusal code', () => {
    expect(codesOf(release)).toContain('STALE_BASE');
    expect(missingFrom(codesOf(TODAY), codesOf(release))).toEqual([]);
  });

  describe('on a running server', () => {
    const [before, now] = [release, TODAY].map(({ launcher }) => {
      const settings = { worktrees: { roots: [realpathSync(scratch('root'))] } };
      return new Tour(new TestServer({ launcher, settings, tokens: TOKENS }));
    });
    const documentOf = ({ server }: Tour) => call(server, 'GET', '/openapi.json');
    beforeAll(() => Promise.all([before.server.create(), now.server.create()]));
    afterAll(() => Promise.all([before.server.stop(), now.server.stop()]));

    test('finds every route, with its parameters, fields and statuses', async () => {
      expect(routeBreaks(await documentOf(before), await documentOf(now))).toEqual([]);
    });

    describe('asked the same things', () => {
      beforeAll(async () => {
        const routes = [...routesOf(await documentOf(before)).keys()];
        for (const tour of [before, now]) await tour.take(routes);
      });

      test('gets the same statuses, exit codes and refusal codes', () => {
        expect(now.answers).toEqual(before.answers);
      });

      test('gets every type of event, with all its fields', () => {
        const byType = ({ events }: Tour) => {
          const types = [...new Set(events.map(({ type }) => type))];
          const schemas = types.map((type) => [type, schemaOf(events.filter((event) => event.type === type))]);
          return { type: 'object', properties: Object.fromEntries(schemas) };
        };
        const manual = readFileSync(join(release.root, 'docs/events.md'), 'utf8');
        const documented = captures(/^## Types\n[^]*?\n## /m.exec(manual)[0], /`([a-z]+\.[a-z]+)`/g);

        expect(missingFrom(Object.keys(byType(before).properties), documented)).toEqual([]);
        expect(schemaBreaks(byType(before), byType(now), 'output', 'events')).toEqual([]);
      });
    });
  });
});
