// Installs and builds, skipping whatever is up to date. It is plain JavaScript because it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';

process.chdir(dirname(fileURLToPath(import.meta.url)));

const filesIn = (folders, ending) =>
  folders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith(ending))
    .sort();

/** Standard output is left to the program that follows. */
function run(program, ...args) {
  const { status } = spawnSync(program, args, {
    stdio: ['ignore', 2, 2],
    env: { ...process.env, INSIDE_TRUNKLINE_BUILD: '1' },
  });
  if (status !== 0) process.exit(status ?? 1);
}

async function unlessUpToDate(stamp, inputs, work) {
  const hash = createHash('sha256');
  for (const file of inputs) hash.update(`${file}\0`).update(readFileSync(file));
  const digest = hash.digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  rmSync(stamp, { force: true });
  await work();
  writeFileSync(stamp, digest);
}

// `npm ci` runs this file again, as the `prepare` script.
if (process.env.INSIDE_TRUNKLINE_BUILD) process.exit(0);

await unlessUpToDate('node_modules/.installed', ['package-lock.json'], () => {
  // npm installs before it runs `prepare`, except on its way to a global install from a git URL.
  if (process.env.npm_lifecycle_event === 'prepare' && existsSync('node_modules/typescript')) return;
  run('npm', 'ci', '--global=false', '--include=dev', '--no-audit', '--no-fund');
});

const { include } = JSON.parse(readFileSync('tsconfig.json', 'utf8'));
await unlessUpToDate('dist/.compiled', ['package-lock.json', 'tsconfig.json', ...filesIn(include, '.ts')], () => {
  console.error('Compiling');
  const built = filesIn(
    include.map((folder) => join('dist', folder)),
    '.js',
  );
  for (const file of built) if (!existsSync(relative('dist', file).replace(/js$/, 'ts'))) rmSync(file);
  run(process.execPath, 'node_modules/typescript/bin/tsc', '--noCheck', '--noResolve', '--incremental', 'false');
  chmodSync('dist/cli/main.js', 0o755);
});

await unlessUpToDate(
  'dist/.bundled',
  ['build.mjs', 'package-lock.json', 'core/operations.ts', ...filesIn(['workflows'], '.ts')],
  async () => {
    console.error('Bundling the workflows');
    const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
    const workflowsPath = resolve('workflows/index.ts');
    const { code } = await bundleWorkflowCode({
      workflowsPath,
      // They keep no state in a module, so they are loaded once and not for every workflow.
      preloadModules: [workflowsPath],
      logger: new DefaultLogger('ERROR'),
    });
    writeFileSync('dist/workflow-bundle.js', code);
  },
);

const pageSources = ['.ts', '.tsx', '.css', '.html', '.svg', '.json'].flatMap((ending) => filesIn(['web'], ending));
await unlessUpToDate(
  'dist/.pages',
  ['package-lock.json', ...pageSources, ...filesIn(['client', 'core'], '.ts')],
  async () => {
    console.error('Building the web pages');
    // React picks its development build by this.
    process.env.NODE_ENV = 'production';
    const { build } = await import('vite');
    await build({
      configFile: false,
      root: 'web',
      base: '/-/',
      logLevel: 'error',
      // The content security policy allows nothing inline.
      build: { outDir: '../dist/web', emptyOutDir: true, assetsInlineLimit: 0, reportCompressedSize: false },
    });
    for (const file of filesIn(['dist/web/assets'], '')) writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
  },
);

// Only a package needs the client's types. Both `npm pack` and an install from a git URL run `prepare`.
if (process.env.npm_lifecycle_event === 'prepare') {
  run(process.execPath, 'node_modules/typescript/bin/tsc', '--project', 'tsconfig.client.json');
}
