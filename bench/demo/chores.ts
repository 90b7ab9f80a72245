import { posix } from 'node:path';
import type { Body, Trunkline } from '../../client';
import type { Random } from '../support';

type Chore = Pick<Body<'POST /commits'>, 'message' | 'files' | 'base'>;

const ONE_IN = { broken: 7, test: 2 };

/** A small change to one of a directory's real functions. A broken one leaves a `debugger` statement behind. */
export async function planChore(api: Trunkline, path: string, random: Random, { mayBreak = false }): Promise<Chore> {
  const q = String.raw`^export (async )?function \w+\(.*\{$`;
  const { commit: base, items } = await api.call('GET /search', { query: { path, q, regex: true, limit: 1000 } });
  const found = random.pick(items);
  const name = /function (\w+)/.exec(found.text)?.[1] ?? '';
  const file = posix.relative(path, found.path);
  const addLine = (text: string): Chore['files'][number] => ({
    path: file,
    edits: [{ old: `${found.text}\n`, new: `${found.text}\n  ${text}\n` }],
  });
  if (mayBreak && random.between(1, ONE_IN.broken) === 1) {
    return { base, message: `Find out why ${name} is slow`, files: [addLine('debugger;')] };
  }
  const files = [addLine(`performance.mark('${name}');`)];
  if (random.between(1, ONE_IN.test) === 1) {
    return { base, message: `Trace calls to ${name}\n\nA profile now shows when \`${name}\` is called.`, files };
  }
  const content = [
    `import { ${name} } from './${posix.basename(file, '.ts')}';\n`,
    `test('${name} is still exported', () => {`,
    `  expect(typeof ${name}).toBe('function');`,
    '});\n',
  ].join('\n');
  return {
    base,
    message: `Test and trace ${name}\n\nOther directories import \`${name}\` from \`${file}\`, and nothing would notice if it went.`,
    files: [...files, { path: posix.join(posix.dirname(file), `${name}.test.ts`), content }],
  };
}
