import { rmSync } from 'node:fs';
import { recordHistories } from './record-histories.mjs';

export default async function tearDown() {
  const { dataDir, postgres, temporal } = globalThis.services;
  const record = process.env.RECORD_HISTORIES;
  try {
    if (record) await recordHistories(temporal.address, dataDir, record === 'add');
  } finally {
    await Promise.all([postgres.stop(), temporal.stop()]);
    rmSync(dataDir, { recursive: true, force: true, maxRetries: 3 });
  }
}
