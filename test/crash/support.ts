import { Client, Connection } from '@temporalio/client';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { Clone, until, type TestServer } from '../support';

/** A directory that exists, and a clone of it with this many commits to push. */
export async function readyToPush(server: TestServer, path: string, commits = 1) {
  const clone = await Clone.init(server.gitUrl(path));
  const base = await clone.commitAndPush({ base: path });
  for (let n = 1; n <= commits; n++) await clone.commit({ [`file-${n}`]: `${n} of ${path}` });
  return Object.assign(clone, { base, path });
}

export async function allReadyToPush(server: TestServer, ...paths: string[]) {
  const clones = [];
  for (const path of paths) clones.push(await readyToPush(server, path));
  return clones;
}

/** The directory's unfinished operation, once there is one. */
export async function operationAt(server: TestServer, path: string): Promise<string> {
  const query = 'SELECT id FROM operations WHERE path = $1 AND verdict IS NULL';
  return (await until(async () => (await server.sql(query, [path]))[0])).id;
}

/** Starts a push and holds the server at a failpoint. `finish` lets it go on, and gives what git said. */
export async function holdPush(server: TestServer, clone: Clone & { path: string }, failpoint: string) {
  server.failpoints.arm(failpoint, 'hold');
  const pushed = clone.tryPush();
  await server.failpoints.reached(failpoint);
  const finish = () => {
    server.failpoints.release(failpoint);
    return pushed;
  };
  return { pushed, finish, operationId: await operationAt(server, clone.path) };
}

/** Starts a push, and waits until it has a row in the queue. */
export async function queuePush(server: TestServer, clone: Clone & { path: string }) {
  const pushed = clone.tryPush();
  await until(async () => (await queueOf(server)).items.some(({ path }) => path === clone.path));
  return { pushed, operationId: await operationAt(server, clone.path) };
}

export async function queueOf(server: TestServer) {
  return (await server.api('GET', '/queue')).body;
}

export async function stateOf(server: TestServer, operationId: string) {
  return (await server.api('GET', `/operations/${operationId}`)).body.state;
}

export async function rootOf(server: TestServer) {
  return (await server.sql("SELECT commit, tree FROM views WHERE path = '/'"))[0];
}

/** Makes it as if the operation had been recorded this much earlier. */
export async function age(server: TestServer, operationId: string, seconds: number) {
  const earlier = 'SET deadline = deadline - make_interval(secs => $2)';
  await server.sql(
    `WITH aged AS (UPDATE operations ${earlier} WHERE id = $1) UPDATE queue ${earlier} WHERE operation_id = $1`,
    [operationId, seconds],
  );
}

export async function withTemporal<T>(use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  return use(new Client({ connection })).finally(() => connection.close());
}

/** Waits for the operation's workflow to end, and gives its result. */
export function workflowResult(operationId: string) {
  return withTemporal(({ workflow }) => workflow.getHandle(operationId).result());
}

/** Runs a workflow now, as its schedule would. */
export function runUpkeep(server: TestServer, name: 'reap' | 'audit' | 'expire') {
  const args = [loadTemporalSettings(undefined, {}).steps];
  return withTemporal(({ workflow }) =>
    workflow.execute(name, { workflowId: `${server.name}-${name}`, taskQueue: server.name, args }),
  );
}

/** A counter of the main process. */
export async function metric(server: TestServer, name: string) {
  const text = await (await fetch(`${server.url}/metrics`, { headers: { Connection: 'close' } })).text();
  return Number(new RegExp(`^trunkline_${name} (\\S+)`, 'm').exec(text)[1]);
}
