import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, until } from './basics';

/** Arms the failpoints of every process of one server. */
export class Failpoints {
  readonly dir = scratch('failpoints');

  arm(name: string, action: 'kill' | 'throw' | 'throw-always' | 'hold') {
    this.release(name);
    writeFileSync(join(this.dir, 'draft'), action);
    renameSync(join(this.dir, 'draft'), join(this.dir, name));
  }

  reached(name: string) {
    return until(() => existsSync(join(this.dir, `${name}.hit`)));
  }

  /** Lets a held process go on, and disarms a failpoint that was not reached. */
  release(name: string) {
    for (const file of [name, `${name}.hit`]) rmSync(join(this.dir, file), { force: true });
  }
}
