import { Clone, until, type TestServer } from '../support';

/** A directory that exists, and a clone of it with this many commits to push. */
export async function readyToPush(server: TestServer, path: string, commits = 1) {
  const clone = await Clone.init(server.gitUrl(path));
  const base = await clone.commitAndPush({ base: path });
  for (let n = 1; n <= commits; n++) await clone.commit({ [`file-${n}`]: `${n} of ${path}` });
  return Object.assign(clone, { base, path });
}

/** Waits until the directory has a row in the queue, and gives that. */
export async function rowOf(server: TestServer, path: string) {
  const query = 'SELECT id, operation_id AS "operationId", state FROM queue WHERE path = $1 AND outcome IS NULL';
  return until(async () => (await server.sql(query, [path]))[0]);
}

/** Starts a push and holds its worker at a failpoint. `finish` lets it go on, and gives what git said. */
export async function holdPush(server: TestServer, clone: Clone, failpoint: string) {
  server.failpoints.arm(failpoint, 'hold');
  const pushed = clone.tryPush();
  await server.failpoints.reached(failpoint);
  return {
    pushed,
    finish() {
      server.failpoints.release(failpoint);
      return pushed;
    },
  };
}

export async function rootOf(server: TestServer) {
  return (await server.sql("SELECT commit, tree FROM views WHERE path = '/'"))[0];
}

/** How many times the audit log has this action. */
export async function audited(server: TestServer, action: string) {
  return (await server.sql('SELECT FROM audit_log WHERE action = $1', [action])).length;
}
