import { generateKeyPairSync, randomInt } from 'node:crypto';
import { join } from 'node:path';
import { run, type Clone, type TestServer } from '../support';

const UPPER = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';
const MIXED = `${UPPER}${UPPER.toLowerCase()}0123456789`;
const random = (length: number, from = MIXED) => Array.from({ length }, () => from[randomInt(from.length)]).join('');

/** Credentials in real formats. They are made at run time, so that no scanner finds one in this repository. */
export const MAKERS = {
  github: () => `ghp_${random(36)}`,
  aws: () => `AKIA${random(16, UPPER)}`,
  npm: () => `npm_${random(36)}`,
  slack: () => ['xoxb', random(12, '0123456789'), random(13, '0123456789'), random(24)].join('-'),
  openai: () => `sk-${random(20)}${Buffer.from('OpenAI').toString('base64')}${random(20)}`,
  sendgrid: () => `SG.${random(22)}.${random(43)}`,
  'database-connection-string': () => `postgres://app:${random(20)}@db.internal:5432/app`,
  privatekey: () =>
    generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey.export({ type: 'pkcs1', format: 'pem' }).toString(),
};

/** Every object in the store, reachable or not, as stock git prints it. */
export async function everyObject(server: TestServer) {
  const gitDir = join(server.dataDir, 'store.git');
  const { ok, bytes, stderr } = await run('git', ['--git-dir', gitDir, 'cat-file', '--batch-all-objects', '--batch']);
  if (!ok) throw new Error(stderr);
  return bytes.toString('latin1');
}

/** Every row of every table, with bytes shown as they are. */
export async function everyRow(server: TestServer) {
  const tables = await server.sql('SELECT tablename FROM pg_tables WHERE schemaname = current_schema()');
  const selects = tables.map(({ tablename }) => `SELECT '${tablename} ' || t::text AS row FROM ${tablename} t`);
  const text = (await server.sql(selects.join(' UNION ALL '))).map(({ row }) => row).join('\n');
  return text.replace(/\\+x([0-9a-f]+)/g, (_, hex) => Buffer.from(hex, 'hex').toString('latin1'));
}

/** The places that hold the text. */
export async function placesHolding(server: TestServer, text: string) {
  const rows = (await everyRow(server)).split('\n').filter((row) => row.includes(text));
  return [
    ...((await everyObject(server)).includes(text) ? ['objects'] : []),
    ...(server.processes.some(({ output }) => output.includes(text)) ? ['log'] : []),
    ...new Set(rows.map((row) => row.split(' ')[0])),
  ];
}

export async function purge(server: TestServer, body: object) {
  const answer = await server.api('POST', '/purge', { dryRun: false, ...body });
  expect(answer).toMatchObject({ status: 200 });
  return answer.body;
}

/** Runs, in a shell and to the letter, the commands that a refused push printed. Gives the last one's output. */
export async function followAdvice(clone: Clone, pushed: { refusal?: string; stderr: string }) {
  expect(pushed).toMatchObject({ refusal: 'HISTORY_PURGED' });
  const commands = [...pushed.stderr.matchAll(/^remote: +(git .*?) *$/gm)].map(([, command]) => command);
  const ran = await run('sh', ['-ec', commands.join('\n')], { cwd: clone.dir });
  expect({ commands, ...ran }).toMatchObject({ commands, ok: true });
  return ran.stderr;
}
