import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import {
  afterTest,
  isAlive,
  logged,
  pidOf,
  scratchDir,
  startWorkflow,
  temporalIn,
  until,
  workflowStatus,
} from './support';

const portOf = (address) => Number(address.split(':')[1]);

test('workflows and addresses survive kill -9, a stop and a start', async () => {
  const dataDir = join(scratchDir(), 'with space');
  const { address, uiUrl, stop } = await temporalIn(dataDir);
  await startWorkflow(address, 'kept');

  process.kill(pidOf(dataDir, 'temporal'), 'SIGKILL');
  await until(() => logged.includes('Temporal is running again'));
  expect(await workflowStatus(address, 'kept')).toBe('RUNNING');

  const pid = pidOf(dataDir, 'temporal');
  await stop();
  expect(await isAlive(pid)).toBe(false);

  expect(await temporalIn(dataDir)).toMatchObject({ address, uiUrl });
  expect(await workflowStatus(address, 'kept')).toBe('RUNNING');
  expect((await fetch(uiUrl)).status).toBe(200);
});

test('deleting its directory gives a fresh server', async () => {
  const dataDir = scratchDir();
  const first = await temporalIn(dataDir);
  await startWorkflow(first.address, 'lost');
  await first.stop();

  rmSync(join(dataDir, 'temporal'), { recursive: true });
  const { address } = await temporalIn(dataDir);

  await expect(workflowStatus(address, 'lost')).rejects.toThrow(/not found/);
  await startWorkflow(address, 'new');
});

test('two run side by side, and stopping one leaves the other', async () => {
  const [one, other] = await Promise.all([temporalIn(scratchDir()), temporalIn(scratchDir())]);

  await one.stop();

  await startWorkflow(other.address, 'mine');
  expect(await workflowStatus(other.address, 'mine')).toBe('RUNNING');
});

test('a taken port is given up if it was only remembered, and refused if it was asked for', async () => {
  const dataDir = scratchDir();
  const first = await temporalIn(dataDir);
  await first.stop();
  const port = portOf(first.address);
  const squatter = createServer().listen(port, '127.0.0.1');
  await once(squatter, 'listening');
  afterTest(() => squatter.close());

  await expect(temporalIn(dataDir, { port })).rejects.toThrow(`Cannot use port ${port} for Temporal`);
  expect(portOf((await temporalIn(dataDir)).address)).not.toBe(port);
});

test('a namespace and an attribute added later are usable at once', async () => {
  const dataDir = scratchDir();
  await (await temporalIn(dataDir, { namespace: 'earlier', searchAttributes: {} })).stop();

  const { address } = await temporalIn(dataDir);

  await startWorkflow(address, 'new');
  expect(await workflowStatus(address, 'new')).toBe('RUNNING');
});
