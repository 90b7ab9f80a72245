import { rmSync } from 'node:fs';

export default async function tearDown() {
  const { dataDir, postgres, temporal } = globalThis.services;
  await Promise.all([postgres.stop(), temporal.stop()]);
  rmSync(dataDir, { recursive: true, force: true, maxRetries: 3 });
}
