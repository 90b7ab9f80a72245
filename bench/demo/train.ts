import { CheckedDirectory } from '../load/checked';
import { until, type Trunkline } from '../support';
import { heading, line, paint } from './screen';

const FILES = ['cart.txt', 'search.txt', 'login.bad', 'prices.txt', 'orders.txt', 'help.txt'];
const CHECK_SECONDS = 3;

/** Sends a few changes through a required check, one of them bad. Gives whether just the sound ones landed. */
export async function showTrain(server: Trunkline): Promise<boolean> {
  async function show(...args: string[]): Promise<void> {
    line(paint('dim', `$ trunkline ${args.join(' ')}`));
    for (const text of (await server.cli(...args)).stdout.split('\n')) line(text);
  }

  heading(`A train: /shop requires a test that takes ${CHECK_SECONDS} s, and ${FILES.length} changes wait for it`);
  const shop = await CheckedDirectory.create(server, '/shop', CHECK_SECONDS, {});
  for (const file of FILES) await shop.propose(file);
  line('A runner starts. Each change is tested on top of those ahead of it, all at once.\n');
  // The only code that runs is the demo's own, and this way it needs no bubblewrap.
  await server.startRunner(['--jobs', String(FILES.length), '--unconfined']);
  const startedAt = performance.now();
  await until('the runs begin', async () => (await shop.runs()).every((run) => run.try > 0));
  await show('train', '/shop');

  await shop.untilDecided();
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  heading('The third change failed, so those behind it were tested again without it');
  await show('run', 'list');
  for (const { title, refusal } of await shop.proposals('rejected')) {
    line(paint('red', `${title}: ${refusal?.message}`));
    for (const text of refusal?.hint.split('\n') ?? []) line(paint('dim', text));
  }

  const landed = await shop.landedFiles();
  const sound = FILES.filter((file) => !file.endsWith('.bad')).sort();
  const isRight = landed.join() === sound.join();
  heading(`After ${seconds} s, main has: ${landed.join(', ')}`, ['bold', isRight ? 'green' : 'red']);
  return isRight;
}
