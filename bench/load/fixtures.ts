import { range } from '../measure/samples';
import { Random, run, scratch } from '../support';

export type Files = Iterable<[path: string, content: string | Buffer]>;

const FIRST_COMMIT_SECONDS = 1_700_000_000;
const PROJECTS_IN_AN_AREA = 10;

export function projectPath(index: number): string {
  return `/area-${Math.floor(index / PROJECTS_IN_AN_AREA)}/project-${index % PROJECTS_IN_AN_AREA}`;
}

export function fileName(index: number): string {
  return `file-${index}.txt`;
}

/** Lines that compress about as well as source code does. */
export function sourceText(random: Random, lines: number): string {
  return random
    .bytes(4 * lines)
    .toString('hex')
    .replace(/(....)(....)/g, 'export const value_$1 = compute("$2");\n');
}

export function* projectFiles(projects: number, filesInEach: number): Files {
  const random = new Random('projects');
  for (const project of range(projects)) {
    for (const file of range(filesInEach)) {
      yield [`${projectPath(project).slice(1)}/${fileName(file)}`, sourceText(random, 5)];
    }
  }
}

/** A bare repository whose `main` has these commits. */
export async function buildRepository(commits: Iterable<Files>, ...gitFlags: string[]): Promise<string> {
  const cwd = scratch('fixture');
  await run('git', ['init', '--quiet', '--bare', '--initial-branch=main'], { cwd });
  await run('git', [...gitFlags, 'fast-import', '--quiet'], { cwd, input: importStream(commits) });
  return cwd;
}

function* importStream(commits: Iterable<Files>): Generator<string | Buffer> {
  let seconds = FIRST_COMMIT_SECONDS;
  for (const files of commits) {
    yield `commit refs/heads/main\ncommitter Fixture <fixture@example.com> ${seconds++} +0000\ndata 8\nFixture\n`;
    for (const [path, content] of files) {
      yield `M 100644 inline ${path}\ndata ${Buffer.byteLength(content)}\n`;
      yield content;
    }
  }
}
