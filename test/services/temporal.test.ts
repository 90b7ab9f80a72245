import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { requireServerVersion } from '../../worker/namespace';
import { scratch } from '../support';

test.each(['1.9.2', '1.23.1'])('Temporal %s is refused', (version) => {
  expect(() => requireServerVersion(version)).toThrow(`is version ${version}. Trunkline needs 1.24 or later`);
});

test.each(['1.24.0', '1.100.0', '2.0.0', '0.0.0-DEV', ''])('Temporal "%s" is accepted', (version) => {
  expect(() => requireServerVersion(version)).not.toThrow();
});

test('the heartbeat timeout is long on Temporal Cloud, which bills heartbeats, unless the operator has set it', () => {
  const file = join(scratch(), 'temporal.yaml');
  writeFileSync(file, 'steps: { long: { heartbeatTimeout: 20s } }');
  const timeout = (TEMPORAL_ADDRESS: string, own?: string) =>
    loadTemporalSettings(own, { TEMPORAL_ADDRESS }).steps.long.heartbeatTimeout;

  expect(timeout('temporal.internal:7233')).toBe(5000);
  expect(timeout('team.abc12.tmprl.cloud:7233')).toBe(60_000);
  expect(timeout('us-east-1.aws.api.temporal.io:7233')).toBe(60_000);
  expect(timeout('team.abc12.tmprl.cloud:7233', file)).toBe(20_000);
});
