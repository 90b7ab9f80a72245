import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { run, scratch, ServerProcess, until } from '../support';
import { plainPeer, type Peer } from './peer';

const NOBODY = 65_534;

/** Undefined if it is not on PATH. */
export function giteaVersion(): Promise<string | undefined> {
  return run('gitea', ['--version']).then(
    (text) => /\d+\.\d+\S*/.exec(text)?.[0],
    () => undefined,
  );
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Gitea on SQLite, at its defaults but for what keeps it on loopback. */
export async function startGitea(fixture: string): Promise<Peer> {
  const [home, port, password] = [scratch('gitea'), await freePort(), randomUUID()];
  const config = join(home, 'app.ini');
  const sections = [
    `[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = ${port}\nDISABLE_SSH = true\nOFFLINE_MODE = true`,
    '[database]\nDB_TYPE = sqlite3',
    '[security]\nINSTALL_LOCK = true',
    '[repository]\nENABLE_PUSH_CREATE_USER = true',
    '[cron.update_checker]\nENABLED = false',
  ];
  writeFileSync(config, sections.join('\n'));
  // Gitea refuses to run as root.
  const account = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (account) for (const path of [home, config]) chownSync(path, NOBODY, NOBODY);
  // It keeps Git settings of its own, under this home.
  const options = {
    ...account,
    env: { HOME: home, GIT_CONFIG_GLOBAL: undefined, USER: account ? 'nobody' : process.env.USER },
  };
  const flags = ['--work-path', home, '--config', config];

  await run('gitea', [...flags, 'migrate'], options);
  const user = [
    'admin',
    'user',
    'create',
    '--username=agent',
    '--email=agent@example.com',
    '--must-change-password=false',
  ];
  // A token, since Gitea makes checking a password slow on purpose.
  const made = await run('gitea', [...flags, ...user, `--password=${password}`, '--access-token'], options);
  const token = /\b[0-9a-f]{40}\b/.exec(made)?.[0];
  const server = new ServerProcess(['gitea', ...flags, 'web'], join(home, 'output'), options);
  await server.printed(/Starting new Web server/);
  await until('Gitea is ready', async () => (await fetch(`http://127.0.0.1:${port}/api/healthz`)).ok);
  return plainPeer('Gitea', server.pid, `http://agent:${token}@127.0.0.1:${port}/agent/monorepo.git`, fixture);
}
