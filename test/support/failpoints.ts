import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, until } from './basics';

/** Arms the failpoints of every process of one server. */
export class Failpoints {
  readonly dir = scratch('failpoints');

  arm(name: string, action: 'kill' | 'freeze' | 'throw' | 'throw-always' | 'hold') {
    this.release(name);
    writeFileSync(join(this.dir, 'draft'), action);
    renameSync(join(this.dir, 'draft'), join(this.dir, name));
  }

  reached(name: string) {
    return until(() => existsSync(join(this.dir, `${name}.hit`)));
  }

  /** The failpoints that any process passes while `action` runs, sorted. */
  async passedBy(action: () => Promise<unknown>) {
    const trace = join(this.dir, 'trace');
    writeFileSync(trace, '');
    await action();
    const names = readFileSync(trace, 'utf8').split('\n').filter(Boolean);
    rmSync(trace);
    return [...new Set(names)].sort();
  }

  /** Lets a held process go on, and disarms a failpoint that was not reached. */
  release(name: string) {
    for (const file of [name, `${name}.hit`]) rmSync(join(this.dir, file), { force: true });
  }
}
