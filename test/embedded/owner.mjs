// Stands in for `serve` where a test must signal the process that owns the services. Prints a line once they are ready.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const load = createRequire(import.meta.url);
const ts = load('typescript');
const compilerOptions = { module: 'commonjs', target: 'es2022' };
load.extensions['.ts'] = (module, file) =>
  module._compile(ts.transpile(readFileSync(file, 'utf8'), compilerOptions), file);
const { lockDataDir } = load('../../cli/embedded/lock.ts');
const { startPostgres } = load('../../cli/embedded/postgres.ts');
const { startTemporal } = load('../../cli/embedded/temporal.ts');

const options = { ...JSON.parse(process.argv[2]), log: load('pino')({ level: 'silent' }) };
await lockDataDir(options.dataDir);
const [postgres, temporal] = await Promise.all([startPostgres(options), startTemporal(options)]);
process.on('SIGINT', () => console.log('interrupted'));
process.stdin.resume().on('end', () => process.exit());
console.log(JSON.stringify({ url: postgres.url, uiUrl: temporal.uiUrl }));
