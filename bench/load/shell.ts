import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { CLEAN_ENV, onCleanUp, throwIfEnding } from '../support';

const ENDED = /^exit status (\d+)$/;

/** Runs commands one at a time. Starting each from Node would add milliseconds to both sides, and flatter a ratio. */
export class Shell {
  private readonly child;
  private readonly lines: AsyncIterator<string, undefined>;

  constructor(cwd: string, env: NodeJS.ProcessEnv = {}) {
    this.child = spawn('sh', { cwd, env: { ...CLEAN_ENV, ...env }, stdio: ['pipe', 'pipe', 'inherit'] });
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
    const exited = once(this.child, 'exit');
    onCleanUp(() => {
      this.child.stdin.end();
      return exited;
    });
  }

  get pid(): number {
    return this.child.pid ?? NaN;
  }

  async tryRun(command: string): Promise<{ ok: boolean; output: string }> {
    throwIfEnding();
    this.child.stdin.write(`{ ${command}; } </dev/null 2>&1; printf '\\nexit status %d\\n' $?\n`);
    for (let output = ''; ;) {
      const { value: line } = await this.lines.next();
      if (line === undefined) throw new Error(`A shell ended during: ${command}`);
      const status = ENDED.exec(line)?.[1];
      if (status) return { ok: status === '0', output: output.trim() };
      output += `${line}\n`;
    }
  }

  async run(command: string): Promise<void> {
    const { ok, output } = await this.tryRun(command);
    if (!ok) throw new Error(`${command}: ${output}`);
  }
}
