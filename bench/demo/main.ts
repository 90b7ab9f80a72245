import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { buildRepository } from '../load/fixtures';
import { timesMade, type Peer } from '../peers/peer';
import { trunklinePeer } from '../peers/trunkline';
import { Agent, runProgram, scratch, Trunkline, until } from '../support';
import { CHANGES_EACH, changesOf, CREW, nameOf, work } from './crew';
import { heading, line, paint } from './screen';
import { serveFleet } from './serve';
import { showTrain } from './train';

const CHANGES = CREW.length * CHANGES_EACH;
/** Long enough for a push to have reached the server. */
const INTO_THE_PUSH_MS = 40;

function parseMinutes(text: string): number {
  const minutes = Number(text);
  if (minutes > 0 && minutes <= 24 * 60) return minutes;
  throw new InvalidArgumentError('It takes more than 0 and at most 1440.');
}

/** Gives whether every change is there once. */
async function prove({ rootUrl, base }: Peer): Promise<boolean> {
  heading('What stock git finds in a fresh clone of the whole monorepo');
  const clone = await Agent.clone(rootUrl, scratch('proof'), 'monorepo');
  await clone.git('fsck', '--strict');
  line(paint('dim', '$ git fsck --strict'), 'passes');
  line(paint('dim', '$ git log --first-parent --patch'), 'shows how many times each change was made:\n');
  const times = await timesMade(clone.dir, base);
  const counts = CREW.flatMap((member) => {
    const own = changesOf(member).map((change) => times.get(change) ?? 0);
    const cells = own.map((count) => paint(count === 1 ? 'green' : 'red', String(count)));
    line(nameOf(member), posix.join(member.directory, member.file).padEnd(26), ...cells);
    return own;
  });
  return counts.every((count) => count === 1);
}

async function showCrash(): Promise<number> {
  heading('Starting a throwaway Trunkline, with a PostgreSQL and a Temporal of its own');
  const server = new Trunkline();
  const first = await server.start('serve');
  const readmes = CREW.map(({ directory }): [string, string] => [
    `${directory.slice(1)}/README.md`,
    `# ${directory}\n`,
  ]);
  const monorepo = await trunklinePeer(server, first, await buildRepository([readmes]));
  line(`It is ready at ${server.url}`);

  heading(`${CREW.length} agents each clone one directory: one is inside another, and two are the same`);
  const clones = scratch('agents');
  const crew = await Promise.all(
    CREW.map(async (member) => ({
      member,
      agent: await Agent.clone(server.gitUrl(member.directory), clones, member.name),
    })),
  );
  for (const member of CREW) {
    line(nameOf(member), member.directory.padEnd(14), `writes ${member.file}`.padEnd(22), `pushes to ${member.ref}`);
  }

  heading(`Each makes ${CHANGES_EACH} changes`);
  let pushed = 0;
  const crash = async (): Promise<void> => {
    await until('half the changes are pushed', () => pushed >= CHANGES / 2);
    await sleep(INTO_THE_PUSH_MS);
    await first.kill();
    heading(`kill -9 ${first.pid}: the server dies in the middle of the work`, ['bold', 'red']);
    await server.start('serve');
    heading('It has been started again, on the same data', ['bold', 'green']);
  };
  await Promise.all([crash(), ...crew.map(({ member, agent }) => work(member, agent, () => pushed++))]);

  const landedOnce = await prove(monorepo);
  if (landedOnce) heading(`All ${CHANGES} changes landed, each exactly once.`, ['bold', 'green']);
  else heading('Some change was lost or made twice.', ['bold', 'red']);
  return landedOnce && (await showTrain(server)) ? 0 : 1;
}

const { serve, minutes } = new Command('npm run demo --')
  .option('--serve', 'leave a server running with agents at work, to look around in')
  .addOption(
    new Option('--minutes <number>', 'how long it serves').default(60).argParser(parseMinutes).implies({ serve: true }),
  )
  .parse()
  .opts<{ serve?: boolean; minutes: number }>();

runProgram(() => (serve ? serveFleet(minutes).then(() => 0) : showCrash()));
