import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setPolicy } from '../proposals/support';
import { scratch, TrunklineProcess, useServer, type Files } from '../support';

/** A server, and real runners for it that are stopped after each test. */
export function useRunners(settings = {}) {
  const server = useServer({ tokens: { ci: { roles: ['runner'] }, dev: {} }, settings });
  const runners: TrunklineProcess[] = [];
  afterEach(() => Promise.all(runners.splice(0).map((runner) => runner.kill('SIGTERM'))));

  function spawnRunner(flags: string[] = [], { env = {}, launcher = [] } = {}) {
    const variables = { TRUNKLINE_URL: server.url, TRUNKLINE_TOKEN: server.secret('ci'), XDG_CACHE_HOME: scratch() };
    runners.push(new TrunklineProcess(['runner', '--jobs', '2', ...flags], { ...variables, ...env }, launcher));
    return runners.at(-1);
  }

  /** A directory whose check runs its `check.sh`, and a clone of it. */
  async function checked(path: string, script: string, check = {}, files: Files = {}) {
    const clone = await server.seed(path, { 'check.sh': script, ...files }, 'dev');
    await setPolicy(server, path, { requiredChecks: [{ name: 'test', run: '. ./check.sh', ...check }] });
    return clone;
  }

  const runsOf = async (id: number) => (await server.api('GET', `/runs?proposal=${id}`)).body.items;
  const logOf = async (id: number) => (await server.cli(['run', 'log', `${(await runsOf(id))[0].id}`])).stdout;
  return { server, runners, spawnRunner, checked, runsOf, logOf };
}

/** A script that waits until the test opens the gate, and the flags that let a run see it. */
export function gate() {
  const directory = join(scratch('gate'), 'shown');
  mkdirSync(directory);
  return {
    flags: ['--expose', directory],
    script: `until [ -e ${directory}/open ]; do sleep 0.05; done`,
    open: () => writeFileSync(join(directory, 'open'), ''),
  };
}
