import { chmodSync, mkdtempSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { providePrograms } from './programs.mjs';

const require = createRequire(import.meta.url);

/** One real PostgreSQL and one real Temporal for the run. Each test server gets its own database and task queue. */
export default async function setUp() {
  const { startPostgres } = require('../../dist/cli/embedded/postgres');
  const { startTemporal } = require('../../dist/cli/embedded/temporal');
  const { createLog } = require('../../dist/runtime/log');
  const { loadTemporalSettings } = require('../../dist/runtime/settings/temporal');
  const { SEARCH_ATTRIBUTES } = require('../../dist/runtime/workflows');

  const log = createLog('info');
  await providePrograms(log);

  const dataDir = mkdtempSync(join(tmpdir(), 'trunkline-test-'));
  chmodSync(dataDir, 0o711);
  const { embedded, namespace } = loadTemporalSettings(undefined, {});
  const searchAttributes = Object.fromEntries(Object.values(SEARCH_ATTRIBUTES).map(({ name }) => [name, 'Keyword']));
  const [postgres, temporal] = await Promise.all([
    startPostgres({ dataDir, log }),
    startTemporal({ dataDir, log, ...embedded, namespace, searchAttributes }),
  ]);
  globalThis.services = { dataDir, postgres, temporal };
  process.env.TEST_DIR = dataDir;
  process.env.TEST_DATABASE_URL = postgres.url;
  process.env.TEST_TEMPORAL_ADDRESS = temporal.address;
}
