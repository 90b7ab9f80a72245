import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface ProgramOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
  signal?: AbortSignal;
  /** An exit code beside 0 that is no failure. */
  alsoFine?: number;
}

/** The variables that tell programs which certificate authorities to trust. Each names a file or a directory. */
export const TRUST_VARIABLES = [
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'NODE_EXTRA_CA_CERTS',
  'GIT_SSL_CAINFO',
  'CURL_CA_BUNDLE',
  'REQUESTS_CA_BUNDLE',
];

/** Those of the runner's own variables that have these names. */
export function inherited(...names: string[]): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => names.includes(name)));
}

/** Runs one of the runner's own tools to its end and gives its output. A failure throws what the tool said. */
export async function runProgram(program: string, args: string[], options: ProgramOptions = {}): Promise<Buffer> {
  const { cwd, env, input, signal, alsoFine } = options;
  const running = promisify(execFile)(program, args, {
    cwd,
    signal,
    env: { ...inherited('PATH'), LC_ALL: 'C', ...env },
    encoding: 'buffer',
    maxBuffer: Infinity,
  });
  // A program that stops reading has failed, and its exit says why.
  running.child.stdin?.on('error', () => undefined).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    const { code, stdout, stderr, message } = error as Error & { code?: unknown; stdout: Buffer; stderr?: Buffer };
    if (alsoFine !== undefined && code === alsoFine) return stdout;
    throw new Error(`${program}: ${stderr?.toString().trim() || message}`);
  }
}

/** Removes what a run wrote, which may be deeper than Node can name, or have its permissions taken away. */
export async function removeTree(path: string): Promise<void> {
  await runProgram('rm', ['-rf', '--', path]).catch(() =>
    runProgram('sh', ['-c', 'chmod -R u+rwX "$0"; rm -rf "$0"', path]),
  );
}
