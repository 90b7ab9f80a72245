import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../core/user-error';
import { loadSettings, settingVariables } from '../../runtime/settings';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { scratch } from '../support';

const packaged = (name: string) => readFileSync(join(__dirname, '../..', name), 'utf8');

function saved(content: string | Buffer) {
  const file = join(scratch(), 'a file');
  writeFileSync(file, content);
  return file;
}

const load = (content: string | Buffer, env = {}, flags = {}) => loadSettings(flags, saved(content), env);
const withSecret = (secret: string | Buffer) =>
  `# Tokens\nport: 8000\nauth:\n  tokens:\n    - name: docs\n      secret: \${file:${saved(secret)}}\n      paths: [docs/]\n`;

function complaintOf(loading: () => unknown) {
  try {
    loading();
  } catch (error) {
    expect(error).toBeInstanceOf(UserError);
    return error.message;
  }
}

describe.each([
  ['CRLF', (text: string) => text.replaceAll('\n', '\r\n')],
  ['CR', (text: string) => text.replaceAll('\n', '\r')],
  ['a byte-order mark', (text: string) => `\ufeff${text}`],
  ['no last newline', (text: string) => text.trimEnd()],
  ['blank lines and trailing spaces', (text: string) => `\n${text.replaceAll('\n', ' \t\n\n')}`],
])('saved with %s', (_, resave) => {
  test('settings and their secret file read the same', () => {
    expect(load(resave(withSecret(resave('s3cret\n'))))).toMatchObject({
      port: 8000,
      auth: { tokens: [{ name: 'docs', secret: 's3cret', paths: ['/docs'], roles: ['push'], kind: 'user' }] },
    });
  });

  test('temporal.yaml reads the same', () => {
    const changed = packaged('temporal.yaml').replace('taskQueue: trunkline', 'taskQueue: mine');
    const expected = { ...loadTemporalSettings(undefined, {}), taskQueue: 'mine' };
    expect(loadTemporalSettings(saved(resave(changed)), {})).toEqual(expected);
  });
});

test('a file of comments, or of keys with no value, changes nothing', () => {
  for (const text of ['# Nothing yet\n', '---\nlimits:\nauth:\n  tokens:\n']) expect(load(text)).toEqual(load(''));
  expect(load('')).toMatchObject({ host: '127.0.0.1', auth: { mode: 'token', anonymousRead: false } });
});

test('flags win over variables, and variables over the file, key by key', () => {
  const file = 'host: file\nport: 1\nlimits: { nesting: 1, pathBytes: 1 }\n';
  const env = {
    TRUNKLINE_PORT: '2',
    TRUNKLINE_LIMITS_NESTING: '2',
    TRUNKLINE_AUTH: 'none\r',
    DATABASE_URL: 'postgres:///a',
  };
  expect(load(file, env, { port: 3, host: undefined })).toMatchObject({
    host: 'file',
    port: 3,
    limits: { nesting: 2, pathBytes: 1, pushCommits: 250 },
    auth: { mode: 'none' },
    database: { url: 'postgres:///a' },
  });
});

test.each([
  ['limits:\n  pushComits: 3', 'limits.pushComits: unknown key'],
  ['pushPolicy: reviewed', /pushPolicy: .*"trunk"\|"review"/],
  ['limits:\n  packBytes: 2GiB', /limits.packBytes: .*expected number/],
  ['port: 1\nport: 2', 'line 2'],
  ['auth:\n\tmode: none', 'line 2: Tabs'],
  ['host: a\nport:\u00a01', 'line 2: a no-break space'],
  ['// mine\n{\n  "port": 1\n}', 'line 1: a comment starts with #'],
  ['{\n  // mine\n  "port": 1\n}', 'line 2: a comment starts with #'],
  ['{\n  "host": "a", // mine\n  "port": 1\n}', 'line 2: a comment starts with #'],
  ['port = 1', '"key: value"'],
  ['port: 1\n---\nport: 2', 'line 2: it must hold one document'],
  ['database:\n  url: localhost:5432', /database.url: .*postgres:\/\//],
  [Buffer.from('\ufeffport: 1\n', 'utf16le'), 'saved as UTF-8'],
  [Buffer.from('# café\nport: 1\n', 'latin1'), 'saved as UTF-8'],
])('the settings %j are refused by cause', (content, cause) => {
  expect(complaintOf(() => load(content))).toMatch(cause);
});

test.each([
  [{ TRUNKLINE_PROT: '1' }, 'TRUNKLINE_PROT matches no setting'],
  [{ TRUNKLINE_PORT: 'eighty' }, /port: .*expected number/],
  [{ TRUNKLINE_AUTH_TOKENS: '[{' }, 'TRUNKLINE_AUTH_TOKENS takes a value written in YAML'],
])('the variables %j are refused by cause', (env, cause) => {
  expect(complaintOf(() => load('', env))).toMatch(cause);
});

test.each([
  ['inline', () => 'auth: { tokens: [{ name: a, secret: s3cret }] }', 'never the secret itself'],
  ['on a broken line', () => 'auth:\n  secret: "s3cret\n', 'line 3'],
  ['inline and read as an alias', () => 'auth:\n  secret: *s3cret\n', 'line 2'],
  ['inline and read as a block', () => 'auth:\n  secret: |s3cret\n', 'line 2'],
  ['unset', () => 'auth: { tokens: [{ name: a, secret: "${env:NOT_SET_AT_ALL}" }] }', 'NOT_SET_AT_ALL is empty or not'],
  ['in a missing file', () => 'auth: { tokens: [{ name: a, secret: "${file:no-such-file}" }] }', 'no-such-file'],
  ['empty', () => withSecret('\n'), 'is empty'],
  ['two lines long', () => withSecret('s3cret\nmore\n'), 'one word'],
  ['saved as UTF-16', () => withSecret(Buffer.from('\ufeffs3cret', 'utf16le')), 'UTF-8'],
])('a secret that is %s is refused, and not shown', (_, content, cause) => {
  const complaint = complaintOf(() => load(content()));
  expect(complaint).toMatch(cause);
  expect(complaint).not.toContain('s3cret');
});

test("Temporal's variables win over temporal.yaml, whose mistakes are named", () => {
  const file = saved('namespace: file\nworker:\n  stickyTimeout: 2s\n');
  expect(loadTemporalSettings(file, { TEMPORAL_NAMESPACE: 'variable' })).toMatchObject({
    namespace: 'variable',
    worker: { stickyTimeout: 2000, workflowTaskTimeout: 3000 },
  });
  const complaint = (text: string) => complaintOf(() => loadTemporalSettings(saved(text), {}));
  expect(complaint('worker: { stickyTimeout: 2 }')).toMatch('worker.stickyTimeout: takes a duration');
  expect(complaint('schedules: { gc: false }')).toMatch('schedules.gc: takes off, or a duration');
  expect(complaint('adress: x')).toMatch('adress: unknown key');
});

test('the manual lists every setting with its variable', () => {
  const page = packaged('docs/settings.md');
  const missing = [...settingVariables()].filter(
    ([variable, { keys }]) => !new RegExp(`^\\| \`${keys.join('.')}\` .*\`${variable}\``, 'm').test(page),
  );
  expect(missing.map(([variable]) => variable)).toEqual([]);
});
