import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createProgram } from '../../cli/program';
import { EVENTS } from '../../core/events';
import { FINDING_CODES } from '../../core/health';
import { REFUSALS } from '../../core/refusal-codes';
import { ROUTES } from '../../core/api';

const ROOT = join(__dirname, '../..');
const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');
const filesIn = (folder: string, ending: string) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const PAGES = ['README.md', ...filesIn('docs', '.md')];
const reference = read('docs/reference.md').split('\n');

function anchorsOf(page: string) {
  const headings = [...read(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => heading.toLowerCase());
  return headings.map((heading) => heading.replace(/[^\w -]/g, '').replaceAll(' ', '-'));
}

test.each(PAGES)('every link in %s leads somewhere', (page) => {
  const broken = [...read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the reference lists every command with its subcommands', () => {
  const unlisted = createProgram().commands.filter((command) => {
    const names = [command, ...command.commands].map((one) => `\`${one.name()}\``);
    return !reference.some((line) => names.every((name) => line.includes(name)));
  });
  expect(unlisted.map((command) => command.name())).toEqual([]);
});

test('the reference lists every route, and marks those that take a key', () => {
  const listed = reference.flatMap((line) => /^\| (`[A-Z]+ \/.*?) \|/.exec(line)?.[1] ?? []);
  const served = ROUTES.map(({ method, path, keyed }) => `\`${method} ${path}\`${keyed ? ' †' : ''}`);
  expect(listed.sort()).toEqual(served.sort());
});

test('the manual explains every refusal code', () => {
  const manual = PAGES.map(read).join('\n');
  expect(Object.keys(REFUSALS).filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});

test("the manual's tables of codes name only real ones, each with its status", () => {
  const tables = PAGES.flatMap((page) => read(page).match(/^\| (Code|Refusal) .*\n(\|.*\n)+/gm) ?? []);
  const rows = tables.flatMap((table) => table.trim().split('\n').slice(2));
  const listed = rows.flatMap((row) => {
    const [, codes, second] = row.split('|');
    const statuses = /^[\d, ]+$/.test(second) ? second.split(',').map(Number) : [];
    return [...codes.matchAll(/`(\w+)`/g)].map(([, code], index) => ({ code, status: statuses[index] ?? statuses[0] }));
  });
  const wrong = listed.filter(({ code, status }) =>
    code in REFUSALS ? status && status !== REFUSALS[code].status : !FINDING_CODES.includes(code),
  );

  expect(listed).toContainEqual({ code: 'HOST_AWAY', status: 503 });
  expect(wrong).toEqual([]);
});

test('the table of events has exactly the types in the catalogue', () => {
  const [table] = /^\| Type .*\n(\|.*\n)+/m.exec(read('docs/events.md'));
  const listed = table.split('\n').flatMap((row) => row.split('|')[1]?.match(/(?<=`)[\w.-]+(?=`)/g) ?? []);
  expect(listed.sort()).toEqual(Object.keys(EVENTS).sort());
});
