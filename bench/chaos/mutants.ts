import { appendFileSync, cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../runtime/files';
import { scratch } from '../support';

/** For each guard, the compiled files that hold it, and the code that takes it out by replacing their exports. */
const MUTATIONS = {
  // A worker lands the rows that it claimed, without asking whether they are still its own.
  fencing: {
    'db/queue.js': `
      const claims = new Map();
      exports.claimRound = async (db, ...rest) => {
        const claim = await claimRound(db, ...rest);
        if (claim.round) claims.set(claim.round, await findRoundRows(db, claim.round));
        return claim;
      };
      exports.findRoundRows = async (db, round) => claims.get(round) ?? findRoundRows(db, round);`,
  },
  // Everyone gets the write lock at once.
  lock: {
    'db/locks.js': `
      exports.takeWriteLock = async () => {};
      exports.tryWriteLock = async () => true;`,
  },
  // The root is neither compared with what the claim recorded nor written by CAS.
  'root-check': {
    'db/views.js': `exports.swapRoot = async (tx, from, to) => swapRoot(tx, await readRoot(tx), to);`,
    'monorepo/queue/control.js': `exports.expectedRoot = () => undefined;`,
  },
  // A run whose runner dies has passed.
  results: {
    'core/trains/runs.js': `
      exports.afterTry = (run, end, most) =>
        afterTry(run, end.outcome === 'lost' ? { outcome: 'exited', exitCode: 0 } : end, most);`,
  },
};

export type Guard = keyof typeof MUTATIONS;
export const GUARDS = Object.keys(MUTATIONS) as Guard[];

/** Makes a throwaway copy of the built package that lacks these guards, and gives its root. */
export function buildWithout(guards: Guard[]): string {
  const root = scratch('mutant');
  for (const part of ['dist', 'db/migrations', 'package.json', 'temporal.yaml']) {
    cpSync(join(PACKAGE_ROOT, part), join(root, part), { recursive: true });
  }
  symlinkSync(join(PACKAGE_ROOT, 'node_modules'), join(root, 'node_modules'));
  for (const [name, code] of guards.flatMap((guard) => Object.entries(MUTATIONS[guard]))) {
    const file = join(root, 'dist', name);
    for (const [replaced] of code.matchAll(/exports\.\w+ = /g)) {
      if (!readFileSync(file, 'utf8').includes(replaced)) throw new Error(`${name} no longer has "${replaced}"`);
    }
    appendFileSync(file, `\n${code}\n`);
  }
  return root;
}
