import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from 'pg';
import { stringify } from 'yaml';
import { MAIN_JS, run, scratch, type RunOptions } from './basics';
import { Clone, type Files } from './clone';
import { Failpoints } from './failpoints';
import { TrunklineProcess } from './process';

export interface ServerOptions {
  /** As in the settings file, less `auth.tokens`. */
  settings?: Record<string, unknown>;
  /** By name, beside `admin`: `{ docs: { paths: ['/docs'], roles: ['push'], kind: 'agent' } }`. */
  tokens?: Record<string, object>;
  /** As in temporal.yaml. Schedules are off unless this turns them on. */
  temporal?: Record<string, unknown>;
  /** Gives the server a PostgreSQL or a Temporal of its own, for a test that kills or deletes one. */
  embedded?: ('postgres' | 'temporal')[];
  env?: Record<string, string>;
  /** A command that prepares each process's surroundings, then replaces itself with its arguments. */
  launcher?: string[];
  /** What to start first. The default is `serve`. */
  role?: 'serve' | 'gateway';
}

export interface ApiOptions {
  /** A token's name, `{secret}`, or null for none. The default is `admin`. */
  as?: string | { secret: string } | null;
  headers?: Record<string, string>;
}

const SCHEDULES_OFF = { reap: 'off', audit: 'off', expire: 'off', repack: 'off', gc: 'off' };

async function query(connectionString: string, text: string, values?: unknown[]) {
  const client = new Client({ connectionString });
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A real Trunkline on a free port, with a database, a data directory and a task queue of its own. */
export class TestServer {
  readonly name = `t${randomBytes(6).toString('hex')}`;
  readonly home = scratch('server');
  readonly dataDir = join(this.home, 'data');
  readonly databaseUrl = process.env.TEST_DATABASE_URL.replace(/\/trunkline(\?|$)/, `/${this.name}$1`);
  readonly failpoints = new Failpoints();
  readonly processes: TrunklineProcess[] = [];
  /** The process that answers at `url`. */
  main: TrunklineProcess;
  url: string;

  /** `options` may be changed before a restart. */
  constructor(public options: ServerOptions) {}

  static start(options: ServerOptions = {}) {
    return new TestServer(options).create();
  }

  async create() {
    if (!this.options.embedded?.includes('postgres'))
      await query(process.env.TEST_DATABASE_URL, `CREATE DATABASE ${this.name}`);
    await this.restart();
    return this;
  }

  /** Kills the main process if it is alive, and starts another on the same port and data. */
  async restart() {
    await this.main?.kill();
    this.main = await this.spawn(
      this.options.role ?? 'serve',
      '--port',
      this.url ? new URL(this.url).port : '0',
    ).ready();
    this.url = this.main.url;
  }

  /** Starts one more process of this server. Await its `ready()`. */
  spawn(role: 'serve' | 'gateway' | 'worker', ...flags: string[]) {
    const { settings = {}, tokens, temporal = {}, embedded = [], env, launcher } = this.options;
    const everyToken = Object.entries({ admin: { roles: ['admin'] }, ...tokens }).map(([name, token]) => {
      writeFileSync(join(this.home, `${name}.secret`), this.secret(name));
      return { name, secret: `\${file:${join(this.home, `${name}.secret`)}}`, ...token };
    });
    const [config, temporalConfig] = [join(this.home, 'settings.yaml'), join(this.home, 'temporal.yaml')];
    writeFileSync(
      temporalConfig,
      stringify({
        taskQueue: this.name,
        ...temporal,
        schedules: { ...SCHEDULES_OFF, ...(temporal.schedules as object) },
      }),
    );
    writeFileSync(
      config,
      stringify({ port: 0, temporalConfig, ...settings, auth: { tokens: everyToken, ...(settings.auth as object) } }),
    );
    const variables = {
      TRUNKLINE_FAILPOINTS: this.failpoints.dir,
      ...(embedded.includes('postgres') ? {} : { DATABASE_URL: this.databaseUrl }),
      ...(embedded.includes('temporal') ? {} : { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS }),
      ...env,
    };
    const args = [role, '--config', config, '--data', this.dataDir, ...flags];
    const started = new TrunklineProcess(args, variables, launcher);
    this.processes.push(started);
    return started;
  }

  async stop() {
    await Promise.all(this.processes.map((one) => one.kill(this.options.embedded ? 'SIGTERM' : 'SIGKILL')));
  }

  secret(token: ApiOptions['as'] = 'admin') {
    return typeof token === 'string' ? `secret-of-${token}-${this.name}` : token?.secret;
  }

  gitUrl(path: string, as?: ApiOptions['as']) {
    const base = as === null ? this.url : this.url.replace('://', `://git:${this.secret(as)}@`);
    return `${base}${path.split('/').map(encodeURIComponent).join('/')}.git`;
  }

  clone(path: string, as?: ApiOptions['as'], ...flags: string[]) {
    return Clone.from(this.gitUrl(path, as), '--config', 'init.defaultBranch=main', ...flags);
  }

  /** Clones a directory, pushes these files to it as one commit, and gives the clone. */
  async seed(path: string, files: Files, as?: ApiOptions['as']) {
    const clone = await this.clone(path, as);
    await clone.commitAndPush(files);
    return clone;
  }

  /** The directory's main, or undefined. Like any advertisement, it makes the view. */
  async tip(path: string) {
    const { ok, stdout, stderr } = await run('git', ['ls-remote', this.gitUrl(path), 'refs/heads/main']);
    if (!ok) throw new Error(stderr);
    return stdout.slice(0, 40) || undefined;
  }

  /** What a fresh clone of the directory holds. */
  async files(path: string) {
    return (await (await this.clone(path)).git('ls-files', '-z')).split('\0').filter(Boolean);
  }

  /** Calls a route under /api/v1. Gives `{status, headers, body}`, the body parsed if it is JSON. */
  async api(method: string, path: string, body?: unknown, { as, headers }: ApiOptions = {}) {
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: {
        Connection: 'close',
        ...(as === null ? {} : { Authorization: `Bearer ${this.secret(as)}` }),
        ...headers,
      },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = /json/.test(response.headers.get('content-type'));
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }

  /** Runs a client command. Gives `{code, stdout, stderr}`. */
  cli(args: string[], { as, ...options }: RunOptions & ApiOptions = {}) {
    const env = { TRUNKLINE_URL: this.url, TRUNKLINE_TOKEN: this.secret(as), ...options.env };
    return run(process.execPath, [MAIN_JS, ...args], { cwd: this.home, ...options, env });
  }

  /** Only for a server on the shared PostgreSQL. Big integers come back as strings. */
  sql(text: string, values?: unknown[]) {
    return query(this.databaseUrl, text, values);
  }
}

/** One server for the whole file or `describe` block, started before its first test. */
export function useServer(options: ServerOptions = {}) {
  const server = new TestServer(options);
  beforeAll(() => server.create());
  afterAll(() => server.stop());
  return server;
}
