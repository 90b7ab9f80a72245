import { randomUUID } from 'node:crypto';
import { commitByApi, proposalOf, setPolicy } from '../proposals/support';
import { Clone, until, type Files, type TestServer } from '../support';

export const TOKENS = {
  dev: {},
  other: {},
  lead: { roles: ['push', 'review'] },
};

/** Speaks a runner's half of the protocol, one step at a time, so that a test chooses when each run ends and how. */
export class SteppedRunner {
  readonly id = randomUUID();
  as: { secret: string };

  constructor(
    readonly server: TestServer,
    readonly jobs: number,
  ) {}

  static async start(server: TestServer, path: string, jobs = 8) {
    const runner = new SteppedRunner(server, jobs);
    const token = { name: `ci-${runner.id}`, kind: 'service', roles: ['runner'], paths: [path] };
    runner.as = { secret: (await server.api('POST', '/tokens', token)).body.secret };
    await runner.claim(0);
    return runner;
  }

  async post(route: string, body: object) {
    const answer = await this.server.api('POST', route, body, { as: this.as });
    expect(answer).toMatchObject({ status: 200 });
    return answer.body;
  }

  async claim(waitSeconds: number) {
    return (await this.post('/runs/claim', { runner: this.id, name: 'stepped', jobs: this.jobs, waitSeconds })).run;
  }

  /** The next run, with the files that stock git gets for it. */
  async take() {
    const run = await until(() => this.claim(1));
    return { ...run, ...(await this.checkOut(run)) };
  }

  async checkOut({ commit, origin = '/' }) {
    const clone = await Clone.init(this.server.gitUrl(origin, this.as));
    await clone.git('fetch', '--quiet', 'origin', commit);
    return { clone, files: await clone.lines('ls-tree', '-r', '--name-only', commit) };
  }

  async takeMany(count: number) {
    const runs = [];
    while (runs.length < count) runs.push(await this.take());
    return runs;
  }

  async end(run, exitCode: number, log = '') {
    if (log) await this.post(`/runs/${run.id}/log`, { try: run.try, part: 0, text: log });
    return this.post(`/runs/${run.id}/result`, { try: run.try, outcome: 'exited', exitCode });
  }

  /** Runs checks one at a time until these proposals have ended, and gives their states. A file named `bad` fails. */
  async settle(ids: number[]) {
    return until(async () => {
      const run = await this.claim(0.1);
      if (run) await this.end(run, Number((await this.checkOut(run)).files.some((file) => file.includes('/bad'))));
      const states = await statesOf(this.server, ids);
      return states.every((state) => state === 'integrated' || state === 'rejected') && states;
    });
  }
}

export async function statesOf(server: TestServer, ids: number[]) {
  return (await Promise.all(ids.map((id) => proposalOf(server, id)))).map(({ state }) => state);
}

/** Makes a directory that requires the check `test`, and gives a runner for it. */
export async function checked(
  server: TestServer,
  path: string,
  check = {},
  { jobs = 8, policy = {}, files = {} } = {},
) {
  await commitByApi(server, path, { first: 'first', ...files });
  await setPolicy(server, path, { requiredChecks: [{ name: 'test', run: 'make test', ...check }], ...policy });
  return SteppedRunner.start(server, path, jobs);
}

/** Proposes a change that has to wait, and gives its id. A name stands for adding that file. */
export async function offer(server: TestServer, path: string, change: string | Files, as = 'dev') {
  const files = typeof change === 'string' ? { [change]: change } : change;
  const { status, body } = await commitByApi(server, path, files, { as });
  expect({ status, body }).toMatchObject({ status: 202, body: { state: 'blocked' } });
  return body.id as number;
}

export async function offerAll(server: TestServer, path: string, ...changes: (string | Files)[]) {
  const ids: number[] = [];
  for (const change of changes) ids.push(await offer(server, path, change));
  await untilPlanned(server);
  return ids;
}

export function untilPlanned(server: TestServer) {
  return until(async () => (await server.sql('SELECT FROM train_news')).length === 0);
}

export async function trainAt(server: TestServer, path: string) {
  return (await server.api('GET', `/trains?path=${path}`)).body.items[0];
}

/** Oldest first. */
export async function runsAt(server: TestServer, path: string) {
  return (await server.api('GET', `/runs?path=${path}`)).body.items.reverse();
}

export async function runOf(server: TestServer, { id }) {
  return (await server.api('GET', `/runs/${id}`)).body;
}

export const namesIn = ({ files }) => files.map((file: string) => file.split('/').at(-1)).join(' ');
