import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { TestServer } from '../support';

/** Empty for a process or a descriptor that has just gone. */
function orEmpty(read: () => string) {
  try {
    return read();
  } catch {
    return '';
  }
}

/** The files that hold answers which clients have yet to read. */
export function spoolsOf({ main }: TestServer) {
  const directory = `/proc/${main.child.pid}/fd`;
  const targets = readdirSync(directory).map((fd) => orEmpty(() => readlinkSync(`${directory}/${fd}`)));
  return targets.filter((target) => /\/scratch\/[\w-]+ \(deleted\)$/.test(target));
}

/** The server's own children whose command line has these words. */
export function childrenOf({ main }: TestServer, words: string) {
  const read = (pid: string, name: string) => orEmpty(() => readFileSync(`/proc/${pid}/${name}`, 'utf8'));
  return readdirSync('/proc')
    .filter(
      (pid) => read(pid, 'status').includes(`\nPPid:\t${main.child.pid}\n`) && read(pid, 'cmdline').includes(words),
    )
    .map(Number);
}

/** How many connections are keeping GC from deleting. */
export async function gcHolders(server: TestServer) {
  const locks = await server.sql(
    `SELECT FROM pg_locks JOIN pg_database ON database = pg_database.oid
     WHERE locktype = 'advisory' AND mode = 'ShareLock' AND objid = 2 AND datname = current_database()`,
  );
  return locks.length;
}
